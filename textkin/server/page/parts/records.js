// A collection's records, a page at a time or those that match some words, to add, edit and delete.

import { call } from "../api.js";
import { fill, h, icon } from "../dom.js";
import { t } from "../words.js";
import { iconButton, onTyping } from "./controls.js";
import { askToDelete, deletedRecords } from "./deleting.js";
import { editRecord } from "./editor.js";
import { findRecords } from "./finding.js";
import { cut, recordItem } from "./record.js";
import { empty, failure, region } from "./states.js";

const PAGE = 20;
const CHARACTERS = 2000;

/** `state` holds the words to find as `q`, and the `page`, from 1. `remember` changes it and the address. */
export function recordsCard({ collection, mayWrite, recount, state, remember }) {
  const { name } = collection;
  const [list, notice] = [region(), h("div.outcome", { role: "status" })];
  const page = () => Math.max(Number.parseInt(state.page) || 1, 1);
  const changed = () => Promise.all([load(), recount()]);
  const deleted = deletedRecords(name, changed);

  /** Runs what a button does, and shows why if it fails. */
  const attempt = (work) => async () => {
    fill(notice);
    try {
      await work();
    } catch (error) {
      fill(notice, failure(error)).scrollIntoView({ block: "center" });
      load();
    }
  };

  async function add() {
    const entry = await editRecord(name);
    if (!entry) return;
    box.value = entry.record.id;
    remember({ q: box.value, page: "" });
    fill(notice, h("p.success", {}, icon("done"), t("recordAdded")));
    await changed();
  }

  async function edit(id) {
    if (!(await editRecord(name, id))) return;
    await changed();
    const saved = [...card.querySelectorAll(".record")].find((each) => each.dataset.id === id);
    saved?.querySelector(".body").append(h("p.success", { role: "status" }, icon("done"), t("recordSaved")));
    (saved?.querySelector(".actions button") ?? card).focus();
  }

  async function remove(id) {
    const record = await askToDelete(name, id);
    if (record) await deleted.add(record);
  }

  function item(record, answerFields) {
    const button = (phrase, picture, work) => {
      const onclick = attempt(() => work(record.id));
      return iconButton(picture, t(phrase, { id: cut(record.id, 48) }), onclick);
    };
    const action =
      mayWrite &&
      h("div.actions", {}, button("editRecord", "edit", edit), button("deleteRecord", "trash", remove));
    const shown = recordItem(name, { ...record, cosine: null, confidence: null }, { action, answerFields });
    const { variants } = record;
    if (variants?.length) {
      const wordings = h("p.note", {}, h("span.name", {}, t("variant")), " ", cut(variants.join(" · "), 240));
      shown.querySelector(".tags").before(wordings);
    }
    return shown;
  }

  function pages(hasMore, total) {
    const turn = (phrase, possible, step) => {
      const onclick = () => {
        remember({ page: page() + step > 1 ? page() + step : "" });
        card.focus();
        card.scrollIntoView();
        load();
      };
      return h("button", { disabled: !possible, onclick }, t(phrase));
    };
    return h(
      "div.row.pages",
      {},
      turn("previous", page() > 1, -1),
      h("span.hint", {}, page(), total > 0 && ` / ${Math.ceil(total / PAGE)}`),
      turn("next", hasMore, 1),
    );
  }

  function draw({ records, total, answer_fields }) {
    if (!records.length) return state.q ? empty("search", t("noHits")) : empty("collections", t("noRecords"));
    const hasMore = records.length > PAGE;
    const items = records.slice(0, PAGE).map((record) => item(record, answer_fields));
    return [h("ul", {}, items), !state.q && (hasMore || page() > 1) && pages(hasMore, total)];
  }

  async function fetchPage(signal) {
    const body = { offset: Math.min((page() - 1) * PAGE, 2 ** 31), limit: PAGE + 1, characters: CHARACTERS };
    const answer = await call("POST", ["collections", name, "list"], { body, signal });
    if (answer.records.length || page() === 1) return answer;
    remember({ page: answer.total > PAGE ? Math.ceil(answer.total / PAGE) : "" });
    return fetchPage(signal);
  }

  async function fetchMatches(signal) {
    const [records, form] = await Promise.all([
      findRecords(collection, state.q, PAGE, signal),
      call("GET", ["collections", name, "entry"], { signal }),
    ]);
    return { records, answer_fields: [form.answer_field] };
  }

  const load = () => list.load(state.q ? fetchMatches : fetchPage, draw);
  const box = h("input", {
    type: "search",
    value: state.q,
    placeholder: t("findRecord"),
    "aria-label": t("findRecord"),
  });
  onTyping(box, 200, () => {
    remember({ q: box.value.trim(), page: "" });
    fill(notice);
    load();
  });
  // The page has no vector to give a new record among a person's own.
  const adder =
    mayWrite && collection.encoder && h("button", { onclick: attempt(add) }, icon("plus"), t("newRecord"));
  const card = h(
    "section.card.records",
    { tabindex: -1, "aria-label": t("recordsTab") },
    h("div.row.finder", {}, box, adder),
    notice,
    list.element,
    deleted.element,
  );
  load();
  return card;
}
