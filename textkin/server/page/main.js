// The frame around the views, and which view is shown.

import { current, hasMoved, resume } from "./address.js";
import { call, forgetMaps, listCollections } from "./api.js";
import { fill, h, icon } from "./dom.js";
import { apiKey, language, theme } from "./memory.js";
import { failure, loading } from "./parts/states.js";
import { analyse } from "./views/analyse.js";
import { collections } from "./views/collections.js";
import { compare } from "./views/compare.js";
import { lists } from "./views/lists.js";
import { search } from "./views/search.js";
import { unlock } from "./views/unlock.js";
import { isChinese, t } from "./words.js";

const VIEWS = { search, compare, analyse, lists, collections };
const [header, main, footer] = document.body.children;
let visits = 0;
let lastShown;

function switchLanguage() {
  language.set(isChinese() ? "en" : "zh");
  show();
}

function switchTheme() {
  const isDark = theme.get() ? theme.get() === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  theme.set(isDark ? "light" : "dark");
  document.documentElement.style.colorScheme = theme.get();
}

function forgetKey() {
  apiKey.set(null);
  location.reload();
}

function drawFrame(shown) {
  Object.assign(document.documentElement, { lang: isChinese() ? "zh-Hans" : "en" }).style.colorScheme =
    theme.get();
  document.title = `${t(shown)} · textkin`;
  const tab = (view) => {
    const onclick = (event) => (event.currentTarget.href = resume(view));
    return h(
      "a",
      { href: resume(view), onclick, "aria-current": view === shown && "page" },
      icon(view),
      t(view),
    );
  };
  const tool = (name, picture, onclick) =>
    h("button.quiet", { onclick, title: t(name), "aria-label": t(name) }, icon(picture));
  const focused = [...header.querySelectorAll("a, button")].indexOf(document.activeElement);
  fill(
    header,
    h("a.brand", { href: "#search" }, h("img", { src: "page/icon.svg", alt: "" }), "textkin"),
    h("nav", { "aria-label": t("views") }, Object.keys(VIEWS).map(tab)),
    h(
      "div.tools",
      {},
      h(
        "button.quiet",
        { onclick: switchLanguage, lang: isChinese() ? "en" : "zh-Hans" },
        t("otherLanguage"),
      ),
      tool("theme", "theme", switchTheme),
      apiKey.get() && tool("forgetKey", "key", forgetKey),
    ),
  );
  header.querySelectorAll("a, button")[focused]?.focus();
  fill(footer, h("span", {}, t("tagline")), h("a", { href: "docs/" }, t("apiDocs")));
}

async function show() {
  const visit = ++visits;
  const { view, params } = current();
  const shown = Object.hasOwn(VIEWS, view) ? view : "search";
  if (shown !== lastShown) forgetMaps();
  lastShown = shown;
  drawFrame(shown);
  if (!main.querySelector("h1")) fill(main, loading());
  let content;
  try {
    const [service, listed] = await Promise.all([call("GET", ["service"]), listCollections()]);
    content = () => VIEWS[shown]({ params, service, collections: listed });
  } catch (error) {
    content = () => (error.status === 401 ? unlock(show) : failure(error, show));
  }
  if (visit !== visits || hasMoved()) return;
  fill(main, content()).scrollIntoView({ block: "start" });
  if (document.activeElement === document.body) {
    // On a phone, focus in a box would cover the results with the keyboard.
    const box = matchMedia("(pointer: fine)").matches && main.querySelector("[data-first]");
    (box || main).focus({ preventScroll: true });
  }
}

addEventListener("hashchange", show);
addEventListener("unauthorised", () => main.querySelector("h1:not(.locked)") && fill(main, unlock(show)));
addEventListener("keydown", (event) => {
  const box = main.querySelector("[type=search]");
  if (event.key !== "/" || !box || event.target.matches("input, textarea, select")) return;
  event.preventDefault();
  box.focus();
  box.select();
});
// A file that misses its drop zone would otherwise replace the page.
for (const name of ["dragover", "drop"]) {
  addEventListener(name, (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
}
show();
