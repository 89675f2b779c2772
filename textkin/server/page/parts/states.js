// Empty, loading and failed, and a region that moves between them.

import { fill, h, icon } from "../dom.js";
import { t } from "../words.js";

const PATIENCE_MS = 400;

export const empty = (picture, title, hint, ...more) =>
  h("div.state", {}, icon(picture), h("h2", {}, title), hint && h("p", {}, hint), more);

export const loading = () =>
  h("div.skeleton", { role: "status", "aria-label": t("loading") }, h("i"), h("i"), h("i"));

export const failure = (error, retry) =>
  h(
    "div.state.failure",
    { role: "alert" },
    icon("alert"),
    h("h2", {}, t("failed")),
    h("p", {}, error.message),
    retry && h("button", { onclick: retry }, t("retry")),
  );

/** Shows only the newest thing asked of it, in whatever order the answers come. */
export function region(element = h("div")) {
  let newest;
  let holdsAnswer = false;

  function show(...content) {
    newest?.abort();
    holdsAnswer = false;
    fill(element, content).removeAttribute("aria-busy");
  }

  /** If the answer is slow, `waiting()` gives what to show in place of the last one. */
  async function load(fetch, draw, waiting) {
    newest?.abort();
    const { signal } = (newest = new AbortController());
    if (!holdsAnswer) fill(element, loading());
    element.setAttribute("aria-busy", true);
    const giveWay = () => {
      if (signal.aborted) return;
      holdsAnswer = false;
      fill(element, waiting());
    };
    if (waiting) setTimeout(giveWay, PATIENCE_MS);
    try {
      const answer = await fetch(signal);
      if (signal.aborted) return;
      show(draw(answer));
      holdsAnswer = true;
    } catch (error) {
      if (!signal.aborted) show(failure(error, () => load(fetch, draw, waiting)));
    }
  }

  return { element, show, load };
}
