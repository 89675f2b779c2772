// Asking before something is deleted, by what the server holds now, and undoing it for a record.

import { call } from "../api.js";
import { fill, h } from "../dom.js";
import { t } from "../words.js";
import { afterDoubleClick, confirmed, iconButton } from "./controls.js";
import { cut } from "./record.js";

const EXAMPLES = 3;

/** The records deleted since the page was loaded, the latest last. The server keeps nothing of them. */
let restorable = [];

const quoted = (texts, most) =>
  h(
    "span.quoted",
    {},
    texts.map((text) => h("span", { dir: "auto" }, cut(text, most))),
  );

/** Asks again if the collection has grown behind the question, as it does during an upload. */
export async function askToDrop(name) {
  const count = async () => (await call("GET", ["collections", name])).records;
  const examples = { limit: EXAMPLES, characters: 200 };
  for (let [agreed, n] = [-1, await count()]; n > agreed; [agreed, n] = [n, await count()]) {
    const { records } = await call("POST", ["collections", name, "list"], { body: examples });
    const texts = records.map(({ id, text }) => text || id);
    const warning = [t("recordsGo", { n }), " ", t("forGood"), n > 0 && quoted(texts, 60)];
    if (!(await confirmed(t("deleteCollection", { name }), warning, t("delete")))) return false;
  }
  return true;
}

/** Resolves to the record as it now is, if the person agreed. */
export async function askToDelete(name, id) {
  const { entry, answer_field } = await call("GET", ["collections", name, "entry"], { query: { id } });
  const { record, files } = entry;
  const texts = [record.text || id, record.metadata[answer_field]].filter((each) => typeof each === "string");
  const warning = [quoted(texts, 160), files.length > 0 && t("recordReturns", { file: files.join(", ") })];
  return (await confirmed(t("deleteRecord", { id: cut(id, 48) }), warning, t("delete"))) && record;
}

/** A bar that offers to restore a collection's deleted records, the latest first. `add` deletes one. */
export function deletedRecords(name, onChange) {
  const element = h("div.deleted", { role: "status", tabindex: -1 });
  const path = ["collections", name, "entry"];

  function draw(message) {
    const last = restorable.findLast((each) => each.name === name);
    const close = () => {
      restorable = restorable.filter((each) => each.name !== name);
      element.parentElement.focus({ preventScroll: true });
      draw();
    };
    const offer = last && t("recordDeleted", { text: cut(last.text, 40) });
    if (!last && !message) return fill(element);
    return fill(
      element,
      h("span", {}, [message, offer].filter(Boolean).join(" ")),
      last && afterDoubleClick(h("button", { onclick: () => restore(last) }, t("undo"))),
      afterDoubleClick(iconButton("close", t("closeNotice"), close)),
    );
  }

  async function restore(deleted) {
    element.querySelector("button").disabled = true;
    try {
      await call("POST", [...path, "restore"], { body: { undo: deleted.undo } });
      restorable = restorable.filter((each) => each !== deleted);
      draw(t("recordRestored", { text: cut(deleted.text, 40) }));
      await onChange();
    } catch (error) {
      // One that can never come back would hide those before it.
      if (error.code === "conflict") restorable = restorable.filter((each) => each !== deleted);
      draw(error.message);
    }
    element.focus({ preventScroll: true });
  }

  async function add({ id, text }) {
    const { undo } = await call("DELETE", path, { body: { id } });
    if (undo) restorable.push({ name, text: text || id, undo });
    draw(undo ? "" : t("tooLargeToUndo")).focus({ preventScroll: true });
    await onChange();
  }

  draw();
  return { element, add };
}
