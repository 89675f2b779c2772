// The collections, and one collection's records, unanswered queries, sources and map.

import { href, note } from "../address.js";
import { call, forgetMaps, listCollections } from "../api.js";
import { fill, h, icon } from "../dom.js";
import { adding } from "../parts/adding.js";
import { askToDrop } from "../parts/deleting.js";
import { mapCard } from "../parts/map.js";
import { recordsCard } from "../parts/records.js";
import { sourcesCard } from "../parts/sources.js";
import { empty, failure } from "../parts/states.js";
import { unansweredCard } from "../parts/unanswered.js";
import { t } from "../words.js";

const facts = ({ records, encoder }) => [
  t("recordCount", { n: records }),
  encoder?.split(/[:,]/)[0] ?? t("ownVectors"),
];

function mapTab({ collection }) {
  if (!collection.records) return h("div.card", {}, empty("collections", t("noRecords")));
  return mapCard(collection, matchMedia("(min-width: 40rem)").matches ? [760, 400] : [340, 360]).element;
}

export function collections({ params, service, collections: all }) {
  const mayWrite = service.access === "write";
  // The queries are other people's, so the server shows them only to a key that may write.
  const queries = mayWrite && { unanswered: unansweredCard };
  const cards = { records: recordsCard, ...queries, sources: sourcesCard, map: mapTab };
  const [shelf, intake] = [h("ul.shelf"), h("div.intake", { tabindex: -1 }, h("p.hint", {}, t("readOnly")))];
  const [about, trouble] = [h("p.hint"), h("div.outcome")];
  const detail = h("div.detail", { tabindex: -1 });
  let [shown, state] = [null, Object.fromEntries(params)];

  const tab = () => (Object.hasOwn(cards, state.tab) ? state.tab : "records");
  const remember = (changes) => note("collections", Object.assign(state, changes));

  /** Followed in place, so that an upload keeps its progress bar. */
  function link(target, isCurrent, ...content) {
    const onclick = (event) => {
      if (event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault();
      const group = shelf.contains(event.currentTarget) ? ".shelf" : ".tabs";
      state = { ...target };
      note("collections", state, { isStep: true });
      draw(target.c !== shown.name);
      document.querySelector(`${group} [aria-current=true]`).focus();
    };
    return h("a", { href: href("collections", target), onclick, "aria-current": isCurrent }, content);
  }

  function drawCounts() {
    shown = all.find((each) => each.name === state.c) ?? all[0];
    const entry = (each) => {
      const content = [h("strong", {}, each.name), h("small", {}, facts(each).join(" · "))];
      return h("li", {}, link({ c: each.name, tab: state.tab }, each === shown, content));
    };
    fill(shelf, all.map(entry));
    if (!shown) return;
    const dimensions = shown.dim ? [t("dimensions", { n: shown.dim })] : [];
    fill(about, [...facts(shown), ...dimensions].join(" · ")).title = shown.encoder ?? "";
  }

  async function fetchCounts() {
    forgetMaps();
    all = await listCollections();
  }

  /** After a change to one record, which the open card shows by itself. */
  async function recount() {
    await fetchCounts();
    if (all.some((each) => each.name === state.c)) drawCounts();
  }

  async function refresh(name) {
    await fetchCounts();
    if (!detail.isConnected) return;
    if (name !== state.c) state = { c: name };
    draw(true);
  }

  /** `name` is fixed before the question, since an upload that ends meanwhile shows another collection. */
  async function drop(name) {
    try {
      if (!(await askToDrop(name))) return await recount();
      await call("DELETE", ["collections", name]);
      await refresh(state.c);
      detail.focus({ preventScroll: true });
    } catch (error) {
      fill(trouble, failure(error)).scrollIntoView({ block: "center" });
    }
  }

  function title({ name }) {
    const deletion = { onclick: () => drop(name), "aria-label": t("deleteCollection", { name }) };
    return h(
      "div.row.title",
      {},
      h("div", {}, h("h2", {}, name), about),
      h("a.button.last", { href: href("search", { c: name }) }, icon("search"), t("search")),
      mayWrite && [
        h("button.narrow", { onclick: () => intake.focus() }, icon("upload"), t("toUpload")),
        h("button", deletion, icon("trash"), t("delete")),
      ],
    );
  }

  function draw(withIntake) {
    drawCounts();
    if (shown?.name !== state.c) state = { c: shown?.name, tab: state.tab };
    remember();
    if (mayWrite && withIntake) fill(intake, adding({ service, collection: shown, onChange: refresh }));
    if (!shown)
      return fill(
        detail,
        h("div.card", {}, empty("collections", t("noCollections"), t("noCollectionsHint"))),
      );
    const tabLink = (name) =>
      link({ c: shown.name, tab: name === "records" ? "" : name }, name === tab(), t(`${name}Tab`));
    fill(
      detail,
      title(shown),
      fill(trouble),
      h("div.tabs", { role: "navigation", "aria-label": shown.name }, Object.keys(cards).map(tabLink)),
      cards[tab()]({ collection: shown, mayWrite, onChange: refresh, recount, state, remember }),
    );
  }

  draw(true);
  return [h("h1.unseen", {}, t("collections")), h("div.library", {}, shelf, detail, intake)];
}
