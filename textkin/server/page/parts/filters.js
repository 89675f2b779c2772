// Conditions on metadata. Each is [field, operator, value], and a record must meet them all.

import { fill, h, icon } from "../dom.js";
import { fromJson, toJson } from "../json.js";
import { t } from "../words.js";
import { labelled, select } from "./controls.js";

const SIGNS = { $eq: "=", $ne: "≠", $gte: "≥", $lte: "≤", $gt: ">", $lt: "<" };

/** Each field's values among these records, commonest first. */
export function fieldsOf(records) {
  const counts = new Map();
  for (const [name, value] of records.flatMap((record) => Object.entries(record.metadata))) {
    if (!counts.has(name)) counts.set(name, new Map());
    counts.get(name).set(value, (counts.get(name).get(value) ?? 0) + 1);
  }
  const ranked = (seen) => [...seen.keys()].sort((a, b) => seen.get(b) - seen.get(a));
  return new Map([...counts].map(([name, seen]) => [name, ranked(seen)]));
}

function parsed(text) {
  try {
    return fromJson(text);
  } catch {
    return text;
  }
}

/** Those of a link's conditions that can be read. */
export const readConditions = (texts) =>
  texts
    .map(parsed)
    .filter((each) => Array.isArray(each) && each.length === 3 && each.every((part) => typeof part !== "object"))
    .filter(([, sign]) => Object.hasOwn(SIGNS, sign));

export const whereOf = (conditions) =>
  conditions.length
    ? { $and: conditions.map(([field, sign, value]) => ({ [field]: { [sign]: value } })) }
    : null;

/** 2024 is a number, unless the field is known to hold strings. */
function typed(text, known = []) {
  const isScalar = ["number", "bigint", "boolean"].includes(typeof parsed(text));
  const guess = isScalar && typeof known[0] !== "string" ? parsed(text) : text;
  return known.find((value) => String(value) === text) ?? guess;
}

/** `conditions` is changed in place. `sample` gives a promise of records, from which to suggest values. */
export function filters(conditions, sample, onChange) {
  let fields = new Map();
  const [chips, names, values] = [
    h("div.row.chips"),
    h("datalist", { id: "fields" }),
    h("datalist", { id: "values" }),
  ];
  const suggest = (list, all = []) =>
    fill(
      list,
      all.slice(0, 100).map((value) => h("option", { value: String(value) })),
    );
  const field = h("input", {
    list: "fields",
    required: true,
    oninput: () => suggest(values, fields.get(field.value)),
  });
  const value = h("input", { list: "values", required: true });
  const sign = select(Object.entries(SIGNS));

  function draw() {
    const chip = (condition, place) => {
      const what = `${condition[0]} ${SIGNS[condition[1]]} ${condition[2]}`;
      const onclick = () => {
        conditions.splice(place, 1);
        changed();
      };
      return h(
        "button.chip",
        { onclick, "aria-label": t("remove", { what }) },
        h("span", {}, what),
        icon("close"),
      );
    };
    fill(chips, conditions.map(chip));
  }

  function changed() {
    draw();
    button.focus();
    onChange();
  }

  function add(...condition) {
    if (!conditions.map(toJson).includes(toJson(condition))) conditions.push(condition);
    changed();
  }

  async function toggle() {
    form.hidden = !form.hidden;
    button.setAttribute("aria-expanded", !form.hidden);
    if (form.hidden) return;
    field.focus();
    fields = fieldsOf(await sample().catch(() => []));
    suggest(names, [...fields.keys()]);
    suggest(values, fields.get(field.value));
  }

  async function onsubmit(event) {
    event.preventDefault();
    const [name, operator, text] = [field.value, sign.value, value.value];
    form.reset();
    toggle();
    add(name, operator, typed(text, fieldsOf(await sample().catch(() => [])).get(name)));
  }

  const button = h("button", { onclick: toggle, "aria-expanded": false }, icon("filter"), t("filter"));
  const form = h(
    "form.card.row.condition",
    { hidden: true, onsubmit, autocomplete: "off" },
    labelled(t("field"), field),
    labelled(t("condition"), sign),
    labelled(t("value"), value),
    h("button.primary", {}, t("apply")),
    names,
    values,
  );
  draw();
  return { button, panel: [form, chips], add };
}
