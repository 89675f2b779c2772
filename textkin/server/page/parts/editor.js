// The form in which a record is added or edited. It sends only what was changed.

import { call } from "../api.js";
import { fill, h, icon } from "../dom.js";
import { t } from "../words.js";
import { confirmed, iconButton, labelled } from "./controls.js";
import { valueInput } from "./inputs.js";
import { cut } from "./record.js";

const MOST_OFFERED = 12;

/** What the next upload does to the record. */
function provenance(entry) {
  if (entry?.is_document) return t("entryOfDocument");
  if (!entry?.files.length) return t("entryOfNoFile");
  return [t("entryOfTable", { file: entry.files.join(", ") }), entry.is_edited && ` ${t("entryWasEdited")}`];
}

/** The record's own fields but the answer, and empty boxes for those that other records have. */
function otherFields(metadata, usual, answerField) {
  const [own, examples] = [metadata, usual].map((each) => new Map(Object.entries(each)));
  const names = new Set([...own.keys(), ...[...examples.keys()].slice(0, MOST_OFFERED)]);
  names.delete(answerField);
  const [inputs, added, remove] = [new Map(), [], []];

  function known(name) {
    const input = valueInput(own.get(name), examples.get(name));
    const onclick = () => {
      inputs.delete(name);
      remove.push(name);
      row.remove();
      adder.focus();
    };
    const row = h(
      "div.property",
      {},
      labelled(input.isList ? t("entryList", { name }) : name, input.control),
      own.has(name) && iconButton("close", t("entryRemoveField", { name }), onclick),
    );
    inputs.set(name, input);
    return row;
  }

  function add() {
    const [name, value] = [h("input"), valueInput().control];
    added.push([name, value]);
    element.append(labelled(t("entryFieldName"), name), labelled(t("entryFieldValue"), value));
    name.focus();
  }

  function changes() {
    const set = new Map([...inputs].map(([name, input]) => [name, input.changed()]));
    for (const [box, { value }] of added) {
      const name = box.value.trim();
      if (!name && !value) continue;
      if (!name || name === answerField || set.has(name)) box.setCustomValidity(t("entryNeedsName"));
      set.set(name, value);
    }
    return { metadata: Object.fromEntries(set), remove };
  }

  const element = h("div.properties", {}, [...names].map(known));
  const adder = h("button.quiet", { type: "button", onclick: add }, icon("plus"), t("entryNewField"));
  return { elements: [element, adder], changes };
}

function entryForm({ entry, answer_field: answerField, usual_fields: usual }, draft) {
  const record = entry?.record ?? { text: "", variants: [], metadata: {} };
  const [text, wordings] = [valueInput(entry?.is_document ? "" : record.text), valueInput(record.variants)];
  const answer = valueInput(record.metadata[answerField]);
  const id = h("input", { placeholder: t("entryIdHint"), maxlength: 1024 });
  const others = otherFields(record.metadata, usual, answerField);
  if (draft) [text.control.value, wordings.control.value] = [draft[0], draft.slice(1).join("\n")];

  function changes() {
    const { metadata, remove } = others.changes();
    const content = { text: text.changed(), variants: wordings.changed() };
    content.metadata = { [answerField]: answer.changed(), ...metadata };
    if (!(content.text ?? record.text).trim() && (record.text || !entry))
      text.control.setCustomValidity(t("entryNeedsText"));
    if (entry) return { ...content, id: record.id, version: entry.version, remove };
    return { ...content, id: id.value.trim() || undefined };
  }

  const elements = [
    h("h2", {}, entry ? t("editRecord", { id: cut(record.id, 48) }) : t("newRecord")),
    entry?.is_document
      ? h("span.quoted", {}, cut(record.text, 160))
      : labelled(t("questionRole"), text.control),
    labelled(t("entryWordings"), wordings.control),
    labelled(t("answerRole"), answer.control),
    others.elements,
    !entry && labelled(t("idRole"), id),
    h("p.hint", {}, provenance(entry)),
  ];
  return { elements, changes };
}

/** Without `id` it adds a record, with the texts of `draft` as its wordings. Resolves to any saved entry. */
export async function editRecord(name, id, draft) {
  const path = ["collections", name, "entry"];
  const { elements, changes } = entryForm(await call("GET", path, { query: id && { id } }), draft);
  if (document.querySelector("dialog.editor")) return undefined;
  const [trouble, save] = [h("p.wrong", { role: "alert" }), h("button.primary", {}, t("saveRecord"))];
  const typing = () =>
    JSON.stringify([...form.querySelectorAll("input, select, textarea")].map((box) => box.value));
  const forgive = () => [...form.elements].forEach((box) => box.setCustomValidity(""));
  const warn = (event) => typing() !== untouched && event.preventDefault();
  let saved;

  async function onsubmit(event) {
    event.preventDefault();
    forgive();
    const body = changes();
    if (!form.reportValidity()) return;
    save.disabled = true;
    try {
      saved = await call("POST", id ? [...path, "edit"] : path, { body });
      dialog.close();
    } catch (error) {
      save.disabled = false;
      fill(trouble, error.message).scrollIntoView({ block: "center" });
      save.focus({ preventScroll: true });
    }
  }

  async function leave(event) {
    event.preventDefault();
    if (typing() === untouched || (await confirmed(t("discardEdits"), t("discardEditsHint"), t("discard"))))
      dialog.close();
  }

  const buttons = h("div.row", {}, h("button", { type: "button", onclick: leave }, t("cancel")), save);
  const form = h("form", { novalidate: true, onsubmit, oninput: forgive }, elements, trouble, buttons);
  // Escape is taken as a key, since a browser lets a page refuse only one `cancel` in a row.
  const onkeydown = (event) => event.key === "Escape" && !event.isComposing && leave(event);
  const dialog = h(
    "dialog.editor",
    { "aria-label": elements[0].textContent, onkeydown, oncancel: leave },
    form,
  );
  const untouched = typing();
  addEventListener("beforeunload", warn);
  document.body.append(dialog);
  dialog.showModal();
  await new Promise((resolve) => dialog.addEventListener("close", resolve));
  removeEventListener("beforeunload", warn);
  dialog.remove();
  return saved;
}
