// A record's metadata: its answer, its long values as notes, and its short ones as tags.

import { h } from "../dom.js";
import { toJson } from "../json.js";
import { t } from "../words.js";
import { copyButton } from "./copying.js";
import { cut } from "./passage.js";

const LONGEST_TAG = 24;
const BRIEF = { answer: 600, note: 240, items: 24 };
const WHOLE = { answer: Infinity, note: Infinity, items: Infinity };

function answer(name, text, most) {
  const button = copyButton({ phrase: "copyAnswer", picture: "copy", text: () => text, refusal: "copyRefused" });
  return h(
    "div.answer",
    {},
    h("div.row", {}, h("span.name", {}, name), button),
    h("p", { dir: "auto" }, cut(text, most)),
  );
}

/** With `onFilter`, a tag is a button that filters by it. `answerFields` are named by the server. */
export function metadataParts(metadata, { answerFields = [], onFilter, isWhole } = {}) {
  const [answers, notes, tags, most] = [[], [], [], isWhole ? WHOLE : BRIEF];
  const isAnswer = ([name, value]) =>
    answerFields.includes(name) && value !== "" && typeof value !== "object";
  const fields = Object.entries(metadata);
  for (const [name, value] of fields.filter(isAnswer)) answers.push(answer(name, String(value), most.answer));
  const values = fields
    .filter((field) => !isAnswer(field))
    .flatMap(([name, value]) => [value].flat().map((each) => [name, each]))
    .filter(([, value]) => value !== "");
  for (const [name, value] of values.slice(0, most.items)) {
    const shown = typeof value === "string" ? value : toJson(value);
    const content = [h("span.name", {}, name), " ", cut(shown, most.note)];
    const title = t("only", { what: `${name} = ${shown}` });
    const isListed = Array.isArray(metadata[name]) && typeof value !== "object";
    if (shown.length > (isListed ? 3 : 1) * LONGEST_TAG) notes.push(h("p.note", {}, content));
    else if (!onFilter || typeof value === "object") tags.push(h("span.tag", {}, content));
    else tags.push(h("button.tag", { title, onclick: () => onFilter(name, value) }, content));
  }
  if (values.length > most.items) tags.push(h("span.hint", {}, `+${values.length - most.items}`));
  return { answers, notes, tags };
}
