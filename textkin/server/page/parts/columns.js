// A file's first rows, with a menu over each column that says what it holds.

import { call } from "../api.js";
import { fill, h } from "../dom.js";
import { t } from "../words.js";
import { labelled, select, tick } from "./controls.js";

const ENCODINGS = ["utf-8", "gb18030", "big5", "utf-16", "cp1252"];
const FORMATS = "csv tsv jsonl json lines text html xlsx parquet pdf docx pptx epub".split(" ");
const CONTROLS = {
  text_field: "textColumn",
  id_field: "idColumn",
  label_field: "labelColumn",
  encoding: "encoding",
  format: "format",
  sheet: "sheet",
  overwrite: "overwriteEdits",
};

/** Whether another choice in the form could mend this. */
export const isAboutReading = ({ details, param }) =>
  Boolean(details?.columns || CONTROLS[param] || details?.parts?.some((part) => CONTROLS[part.name]));

/** An error's message, with each option that it names as the form's control for it. */
export function inFormsWords({ message, details }) {
  const spell = ({ name, value }) =>
    `“${CONTROLS[name] ? t(CONTROLS[name]) : name}”${value ? ` ${value}` : ""}`;
  return details?.parts?.map((part) => (typeof part === "string" ? part : spell(part))).join("") ?? message;
}

/**
 * `roles` are [option, phrase, whether several columns may have it]. Each `text_field` needs a column.
 * `load(earlier)` reads the file, and starts from any options, as {option: [values]}, that still fit it.
 * `recall(options)` does so for a file that is loaded, with the options of an earlier version of it.
 * `onChange(reading)` follows each choice, with a promise that rejects if the file cannot be read so.
 */
export function columnChooser({ file, purpose, roles, onChange }) {
  const element = h("div.columns");
  const reading = { sheet: "", encoding: "", format: "", header: "" };
  let [seen, chosen, newest] = [null, new Map(), null];

  function assigned(names) {
    const left = structuredClone(names);
    const claim = ([option, , many], role) =>
      (left[option] ?? []).splice(0, many ? Infinity : 1).map((column) => [column, role]);
    return new Map(roles.flatMap(claim).filter(([column]) => seen.columns.includes(column)));
  }

  const named = (option, map = chosen) =>
    roles.flatMap(([each], role) =>
      each === option ? [...map.keys()].filter((key) => map.get(key) === role) : [],
    );

  async function load(earlier = {}) {
    newest?.abort();
    const { signal } = (newest = new AbortController());
    for (const name in reading) reading[name] = earlier[name]?.[0] ?? reading[name];
    const query = Object.entries({ purpose, ...reading }).filter(([, value]) => value);
    try {
      seen = null;
      seen = await call("PUT", ["columns", file.name], { body: file, query, signal });
      take(earlier);
    } finally {
      if (!signal.aborted) draw();
    }
  }

  async function recall({ sheet, encoding, format, ...names }) {
    // A file that has since been saved in UTF-8 would be garbled by its old encoding.
    const isUnicode = seen.encoding?.startsWith("utf");
    const ofFile = { sheet: seen.sheets.includes(sheet) && sheet, encoding: !isUnicode && encoding, format };
    const stated = Object.entries(ofFile).filter(([, value]) => value);
    if (stated.length)
      return load({ ...names, ...Object.fromEntries(stated.map(([name, value]) => [name, [value]])) });
    take(names);
    draw();
  }

  function take(earlier) {
    const fitting = Object.entries(earlier).filter(([, names]) => fits([names]));
    chosen = assigned({ ...seen.roles, ...Object.fromEntries(fitting) });
  }

  const fits = (names) =>
    Object.values(names).every((each) => each.every((name) => seen.columns.includes(name)));

  function reread(name, value) {
    reading[name] = value;
    if (name !== "header") reading.header = "";
    onChange(load());
  }

  function assign(column, role) {
    if (!roles[role]?.[2]) chosen = new Map([...chosen].filter(([, each]) => each !== role));
    chosen.delete(column);
    if (roles[role]) chosen.set(column, role);
    // Joined columns come in the file's order.
    chosen = new Map([...chosen].sort(([a], [b]) => seen.columns.indexOf(a) - seen.columns.indexOf(b)));
    element.querySelectorAll("th select").forEach((menu, place) => {
      menu.value = chosen.get(seen.columns[place]) ?? -1;
    });
    onChange(Promise.resolve());
  }

  function heading(column) {
    const name = seen.header ? column : t("columnNumber", { n: column });
    const options = [[-1, t("noRole")], ...roles.map(([, phrase], role) => [role, t(phrase)])];
    const onchange = ({ target }) => assign(column, Number(target.value));
    const menu = select(options, chosen.get(column), { onchange, "aria-label": t("roleOf", { name }) });
    return h("th", { scope: "col" }, menu, h("span", {}, name));
  }

  function draw() {
    const focused = element.contains(document.activeElement) && document.activeElement.name;
    const menu = (name, unset, options) => {
      const onchange = ({ target }) => reread(name, target.value);
      const values = new Set([...options, reading[name]].filter(Boolean));
      return labelled(t(name), select([["", unset], ...values], reading[name], { name, onchange }));
    };
    const found = !reading.encoding && seen?.encoding;
    const row = (cells) =>
      h(
        "tr",
        {},
        cells.map((cell) => h("td", {}, h("div", {}, cell))),
      );
    const table =
      seen &&
      h(
        "table",
        {},
        h("thead", {}, h("tr", {}, seen.columns.map(heading))),
        h("tbody", {}, seen.rows.map(row)),
      );
    fill(
      element,
      seen?.rows.length > 0 &&
        h("div.rows", { tabindex: 0, role: "group", "aria-label": t("firstRows") }, table),
      (seen ? seen.kind === "table" : reading.header !== "") &&
        tick(
          t("hasHeader"),
          seen?.header ?? reading.header === "true",
          (isOn) => reread("header", String(isOn)),
          { name: "header" },
        ),
      h(
        "div.fields",
        {},
        (seen?.sheets.length > 1 || reading.sheet !== "") &&
          menu("sheet", t("allSheets"), seen?.sheets ?? []),
        seen?.encoding !== null &&
          menu("encoding", `${t("automatic")}${found ? ` (${found})` : ""}`, ENCODINGS),
        // A file that shows columns, or is a document by its name, has been read in the right format.
        (!seen || seen.kind === "lines" || reading.format !== "") && menu("format", t("automatic"), FORMATS),
      ),
    );
    if (focused) element.querySelector(`[name=${focused}]`)?.focus();
  }

  /** What is still to be chosen, in words. */
  function lacking() {
    const isUnmet = ([option], role) => option === "text_field" && ![...chosen.values()].includes(role);
    const role = seen?.columns.length > 0 && roles.find(isUnmet);
    return role ? t("needsRole", { role: t(role[1]) }) : null;
  }

  /** The choices as [option, value], where "" leaves one to the server. */
  function options() {
    const isAsFound = (option) =>
      seen.header && JSON.stringify(named(option)) === JSON.stringify(named(option, assigned(seen.roles)));
    const all = [...new Set(roles.map(([option]) => option))];
    const isChanged = seen?.columns.length > 0 && !all.every(isAsFound);
    // A text column that is found by its heading brings its title and translations, which a named one does not.
    const isStated = (option) =>
      isChanged && named(option).length && !(option === "text_field" && isAsFound(option));
    const pairs = all.flatMap((option) =>
      (isStated(option) ? named(option) : [""]).map((name) => [option, name]),
    );
    const { header, ...ofFile } = reading;
    return { isChanged, named, query: [...pairs, ...Object.entries(ofFile)] };
  }

  return { element, load, recall, fits, lacking, options, kind: () => seen?.kind };
}
