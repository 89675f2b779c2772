// A drop zone, the progress of its job, and a form for a file that could be read in several ways.

import { call, followJob } from "../api.js";
import { fill, h, icon } from "../dom.js";
import { t } from "../words.js";
import { labelled, select } from "./controls.js";
import { failure } from "./states.js";

const ENCODINGS = ["utf-8", "gb18030", "big5", "utf-16", "cp1252"];
const FORMATS = ["csv", "tsv", "jsonl", "json", "lines", "text", "html", "xlsx", "parquet", "pdf", "docx", "pptx", "epub"];
const FIELDS = {
  text_field: "textColumn",
  id_field: "idColumn",
  label_field: "labelColumn",
  encoding: "encoding",
  format: "format",
  sheet: "sheet",
};

/** An error's message, with each option that it names as the form's field for it. */
function inFormsWords({ message, details }) {
  const spell = ({ name, value }) => `“${FIELDS[name] ? t(FIELDS[name]) : name}”${value ? ` ${value}` : ""}`;
  return details.parts?.map((part) => (typeof part === "string" ? part : spell(part))).join("") ?? message;
}

function clarify(file, error, columns, earlier, onChosen) {
  const automatic = ["", t("automatic")];
  const names = error.details.columns;
  // The list in a refusal may be cut short, and a file without a header takes numbers, so these are free text.
  const typed = (name, place, list) =>
    h("input", { name, list, value: earlier[place]?.[1], placeholder: t("automatic") });
  const menu = (name, options, place) => select([automatic, ...options], earlier[place]?.[1], { name });
  const fields = [
    ...columns.map(([name, label], place) => labelled(t(label), typed(name, place, "columns"))),
    labelled(t("encoding"), menu("encoding", ENCODINGS, columns.length)),
    labelled(t("format"), menu("format", FORMATS, columns.length + 1)),
    /\.(xls[xmb]?|ods)$/i.test(file.name) && labelled(t("sheet"), typed("sheet", columns.length + 2)),
  ];
  const take = (name) => {
    const boxes = [...form.querySelectorAll("[list]")];
    (boxes.find((box) => !box.value) ?? boxes[0]).value = name;
  };
  const onsubmit = (event) => {
    event.preventDefault();
    onChosen([...new FormData(form)]);
  };
  const form = h(
    "form.clarify",
    { onsubmit, autocomplete: "off" },
    h("h3", {}, t("unclear")),
    h("p", { role: "alert" }, inFormsWords(error)),
    names &&
      h(
        "div.row",
        {},
        names.map((name) => h("button.chip", { type: "button", onclick: () => take(name) }, name)),
      ),
    h(
      "datalist",
      { id: "columns" },
      names?.map((value) => h("option", { value })),
    ),
    h("div.fields", {}, fields),
    h("button.primary", {}, t("retry")),
  );
  return form;
}

/** The file is in doubt, and nothing was written. Each choice is its button's phrase and the option to add. */
function offerChoices({ param, details }, onChosen) {
  const { earlier = "" } = details ?? {};
  const choices = {
    replaces: [["replaceIt", "replaces", earlier], ...(details?.keep ? [["keepBoth", "keep", "true"]] : [])],
    sync: [
      ["removeThem", "sync", "true"],
      ["keepThem", "keep", "true"],
    ],
    overwrite: [["overwrite", "overwrite", "true"]],
  }[param];
  const doubt = details?.keep ? "copyDoubt" : `${param}Doubt`;
  return h(
    "div.clarify",
    {},
    h("h3", {}, t("nothingWritten")),
    h("p", { role: "alert" }, t(doubt, { ...details, earlier: earlier.replace(/^upload:/, "") })),
    choices.map(([phrase, ...option], place) =>
      h(place ? "button" : "button.danger", { onclick: () => onChosen(option) }, t(phrase)),
    ),
  );
}

// A job goes on when its view is left, so each zone's status outlives the view that drew it.
const zones = new Map();

/**
 * `name` is the zone's phrase.
 * `target(file)` resolves to the job's {path, query}, or to nothing if the person thinks better of it.
 * `columns` are the [option, phrase] that may need naming. What `onDone` returns is shown under the zone.
 */
export function uploader({ name, service, columns, target, onDone }) {
  const input = h("input.unseen", {
    type: "file",
    disabled: zones.get(name)?.input.disabled,
    onchange: () => accept(input.files),
  });
  const status = zones.get(name)?.status ?? h("div.outcome", { "aria-live": "polite" });
  zones.set(name, { input, status, onDone });
  const latest = () => zones.get(name);

  async function run(file, job, reading = []) {
    const [bar, said] = [h("progress", { "aria-label": file.name }), h("span", {}, t("uploading"))];
    fill(status, h("div.job", {}, h("strong", {}, file.name), said, bar));
    latest().input.disabled = true;
    try {
      const query = [...job.query, ...reading].filter(([, value]) => value);
      const result = await followJob(await call("PUT", [...job.path, file.name], { body: file, query }), ({ done, total }) => {
        fill(said, total ? t("progress", { done, total }) : t("working"));
        if (total) Object.assign(bar, { max: total, value: done });
      });
      fill(status, await latest().onDone(result, file, job));
    } catch (error) {
      const again = (chosen) => run(file, job, chosen);
      const isAboutReading = error.code === "invalid_input" && !error.status;
      if (isAboutReading) fill(status, clarify(file, error, columns, reading, again));
      else if (!["replaces", "sync", "overwrite"].includes(error.param)) fill(status, failure(error));
      else fill(status, offerChoices(error, (option) => again([...reading, option])));
    } finally {
      latest().input.disabled = false;
    }
  }

  async function accept([file, ...others]) {
    if (!file || input.disabled) return;
    input.value = "";
    const n = service.max_upload_mb;
    const objection = others.length ? t("oneFile") : file.size > n * 2 ** 20 && t("tooLarge", { n });
    if (objection) return void fill(status, failure({ message: objection }));
    try {
      const job = await target(file);
      if (job) run(file, job);
    } catch (error) {
      fill(status, failure(error));
    }
  }

  const zone = h(
    "label.drop",
    {
      ondragover: () => zone.classList.add("over"),
      ondragleave: () => zone.classList.remove("over"),
      ondrop(event) {
        zone.classList.remove("over");
        accept(event.dataTransfer.files);
      },
    },
    input,
    icon("upload"),
    h("strong", {}, t(name)),
    h("span", {}, t(`${name}Hint`)),
  );
  return [zone, status];
}
