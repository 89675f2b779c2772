// Conditions on metadata. Each is [field, operator, value]. A record must meet them all, except that of
// several values for one field it needs only one.

import { call } from "../api.js";
import { fill, h, icon } from "../dom.js";
import { fromJson, toJson } from "../json.js";
import { t } from "../words.js";
import { labelled, select } from "./controls.js";

const SIGNS = { $eq: "=", $ne: "≠", $gte: "≥", $lte: "≤", $gt: ">", $lt: "<" };
const OFFERED = 12;

function parsed(text) {
  try {
    return fromJson(text);
  } catch {
    return null;
  }
}

/** Those of a link's conditions that can be read. */
export const readConditions = (texts) =>
  texts
    .map(parsed)
    .filter((each) => Array.isArray(each) && each.length === 3 && each.every((part) => typeof part !== "object"))
    .filter(([, sign]) => Object.hasOwn(SIGNS, sign));

/** Groups of conditions, of which a record must meet one each. */
const alternatives = (conditions) => [
  ...Map.groupBy(conditions, (each) => (each[1] === "$eq" ? each[0] : each)).values(),
];

export function whereOf(conditions) {
  const clause = (group) => {
    const [field, sign, value] = group[0];
    return { [field]: sign === "$eq" ? { $in: group.map((each) => each[2]) } : { [sign]: value } };
  };
  return conditions.length ? { $and: alternatives(conditions).map(clause) } : null;
}

const loosely = (text) => String(text).trim().toLowerCase();

/** `known()` promises each field's values. `onAdd` takes conditions, spelt as the records spell them. */
function conditionForm(path, known, onAdd) {
  let fields = new Map();
  const [offers, trouble] = [h("div.row.offers"), h("p.trouble", { role: "alert" })];

  /** Offers the fields until one is named, and then its values. */
  function suggest() {
    const name = [...fields.keys()].find((each) => loosely(each) === loosely(field.value));
    const [box, all] = name === undefined ? [field, [...fields.keys()]] : [value, fields.get(name)];
    const fitting = all.filter((each) => loosely(each).includes(loosely(box.value)));
    const offer = (text) => {
      const onclick = () => {
        box.value = text;
        if (box === value) return form.requestSubmit();
        value.focus();
        edited();
      };
      return h("button.chip", { type: "button", onclick }, h("span", {}, String(text)));
    };
    const shown = (fitting.length ? fitting : all).slice(0, box === field ? Infinity : OFFERED);
    const label = h("span.hint", {}, t(box === field ? "fieldsHere" : "valuesHere"));
    fill(offers, shown.length > 0 && label, shown.map(offer));
  }

  function edited() {
    fill(trouble);
    suggest();
  }

  async function onsubmit(event) {
    event.preventDefault();
    const [operator, body] = [sign.value, { field: field.value, value: value.value }];
    try {
      const found = await call("POST", [...path, "spellings"], { body });
      if (found.field === null) {
        fill(trouble, t("noSuchField", { name: body.field.trim() }));
        return field.focus();
      }
      const values = ["$eq", "$ne"].includes(operator) ? found.values : found.values.slice(0, 1);
      onAdd(values.map((each) => [found.field, operator, each]));
    } catch (error) {
      fill(trouble, error.message);
    }
  }

  async function open() {
    form.reset();
    edited();
    field.focus();
    fields = await known().catch(() => fields);
    suggest();
  }

  const [field, value] = [h("input", { required: true }), h("input", { required: true })];
  const sign = select(Object.entries(SIGNS));
  const form = h(
    "form.card.row.condition",
    { hidden: true, onsubmit, oninput: edited, autocomplete: "off", autocapitalize: "none" },
    labelled(t("field"), field),
    labelled(t("condition"), sign),
    labelled(t("value"), value),
    h("button.primary", {}, t("apply")),
    trouble,
    offers,
  );
  return { form, open };
}

/** `conditions` is changed in place. */
export function filters(collection, conditions, onChange) {
  const [path, chips] = [["collections", collection], h("div.row.chips")];
  let asked;

  async function known() {
    try {
      const { fields } = await (asked ??= call("GET", [...path, "fields"]));
      return new Map(fields.map(({ name, values }) => [name, values]));
    } catch (error) {
      asked = null;
      throw error;
    }
  }

  function draw() {
    const chip = (condition, place) => {
      const what = `${condition[0]} ${SIGNS[condition[1]]} ${condition[2]}`;
      const onclick = () => {
        conditions.splice(conditions.indexOf(condition), 1);
        changed();
      };
      return [
        place > 0 && h("span.hint", {}, t("orElse")),
        h("button.chip", { onclick, "aria-label": t("remove", { what }) }, h("span", {}, what), icon("close")),
      ];
    };
    fill(chips, alternatives(conditions).map((group) => group.map(chip)));
  }

  function changed() {
    draw();
    button.focus();
    onChange();
  }

  function add(...added) {
    conditions.push(...added.filter((each) => !conditions.map(toJson).includes(toJson(each))));
    changed();
  }

  function setOpen(isOpen) {
    form.hidden = !isOpen;
    button.setAttribute("aria-expanded", isOpen);
    if (isOpen) open();
    else button.focus();
  }

  /** What the records do have, for when these conditions find none, or name a field that none has. */
  function advice(hasUnknownField) {
    const element = h("div.advice");
    const explain = (fields) => (name) => {
      const values = fields.get(name)?.slice(0, OFFERED).join(", ");
      if (values) return h("p", {}, t("fieldHolds", { name, values }));
      if (fields.has(name) || !hasUnknownField) return null;
      const names = [...fields.keys()].join(", ");
      return h("p", {}, t("noSuchField", { name }), " ", names && [t("fieldsHere"), " ", names]);
    };
    const named = [...new Set(conditions.map(([name]) => name))];
    known().then((fields) => fill(element, named.map(explain(fields))), () => {});
    return element;
  }

  const { form, open } = conditionForm(path, known, (added) => {
    setOpen(false);
    add(...added);
  });
  const onclick = () => setOpen(form.hidden);
  const button = h("button", { onclick, "aria-expanded": false }, icon("filter"), t("filter"));
  for (const each of [form, button]) {
    each.addEventListener("keydown", ({ key, isComposing }) => {
      if (key === "Escape" && !isComposing) setOpen(false);
    });
  }
  draw();
  return { button, panel: [form, chips], add, advice };
}
