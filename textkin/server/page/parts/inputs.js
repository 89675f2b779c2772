// A control for each type of value that a record holds, which gives back a value of that type.

import { h } from "../dom.js";
import { fromJson, toJson } from "../json.js";
import { t } from "../words.js";
import { select } from "./controls.js";

const area = (text) => h("textarea", { rows: 1, dir: "auto" }, text);
const isNumber = (value) => ["number", "bigint"].includes(typeof value);
const oneLine = (text) => text.replace(/\s*[\r\n]\s*/g, " ").trim();

function parsed(text, complaint, isRight = () => true) {
  try {
    // Numbers are typed in full width under a Chinese input method.
    const value = fromJson(isRight === isNumber ? text.normalize("NFKC") : text);
    if (isRight(value) && Math.abs(Number(value)) !== Infinity) return value;
  } catch {}
  throw new Error(t(complaint));
}

/** An item that has a line break is shown on one line, and keeps the break unless it is edited. */
function listInput(items) {
  const known = new Map(items.map((item) => [oneLine(item), item]));
  const parse = (text) =>
    text
      .split("\n")
      .map(oneLine)
      .filter(Boolean)
      .map((line) => known.get(line) ?? line);
  return { control: area(items.map(oneLine).join("\n")), parse, isList: true };
}

function typed(value, example) {
  if (typeof example === "boolean") {
    const options = ["", ["true", t("entryYes")], ["false", t("entryNo")]];
    return { control: select(options, String(value)), parse: (text) => fromJson(text || "null") };
  }
  if (Array.isArray(example) && example.every((item) => typeof item === "string"))
    return listInput(value ?? []);
  if (example == null || typeof example === "string") return { control: area(value ?? ""), parse: String };
  const read = isNumber(example)
    ? (text) => parsed(text, "entryNeedsNumber", isNumber)
    : (text) => parsed(text, "entryNeedsJson");
  return {
    control: area(value == null ? "" : toJson(value)),
    parse: (text) => (text.trim() ? read(text) : null),
  };
}

/**
 * `example` tells the type where there is no value yet. `changed()` is undefined until the control is edited,
 * so that a value which a box would alter, such as 1.0 or a text with CRLF, is not sent back.
 */
export function valueInput(value, example) {
  const { control, parse, isList } = typed(value, value ?? example);
  const first = control.value;

  function changed() {
    try {
      return control.value === first ? undefined : parse(control.value);
    } catch (error) {
      control.setCustomValidity(error.message);
    }
  }

  return { control, changed, isList };
}
