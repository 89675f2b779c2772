// Matching, classifying, clustering and deduplicating a file's rows.

import { note } from "../address.js";
import { call } from "../api.js";
import { fill, h } from "../dom.js";
import { inFormsWords } from "../parts/columns.js";
import { choices, labelled, select, tick } from "../parts/controls.js";
import { jobSlot } from "../parts/job.js";
import { listFile } from "../parts/listfile.js";
import { listResult } from "../parts/listresult.js";
import { failure } from "../parts/states.js";
import { checkSize } from "../parts/upload.js";
import { t } from "../words.js";

const PREVIEWED = 30;
const TEXT = ["text_field", "textColumn", true];
const ID = ["id_field", "idColumn"];
const ONLY_SURE = ["min_confidence", 0.5, "onlySure"];

// The files, the choices and the last result stay while other views are visited.
const rows = listFile("dropList", [TEXT, ID]);
/** `second` is the job's other list, and `ticks` are [option, its value when ticked, phrase]. */
const JOBS = {
  match: {
    second: { option: "partners", source: listFile("dropPartners", [TEXT, ID]) },
    ticks: [ONLY_SURE, ["one_to_one", true, "oneToOne"]],
  },
  classify: {
    second: { option: "examples", source: listFile("dropExamples", [TEXT, ["label_field", "labelColumn"]]) },
    ticks: [ONLY_SURE],
  },
  cluster: { ticks: [], always: { report: true } },
  dedupe: {
    ticks: [
      ["min_cosine", 0.85, "rewordingsToo"],
      ["ignore_numbers", true, "ignoreNumbers"],
    ],
    always: { kept_csv: true },
  },
};
const chosen = Object.fromEntries(Object.keys(JOBS).map((job) => [job, {}]));
let last;

/** The job's second file, unless a collection stands in for it. */
function secondFile(job) {
  const { option, source } = JOBS[job].second ?? {};
  return source && !chosen[job][option] ? source : null;
}

const filesOf = (job) => [rows, secondFile(job)].filter(Boolean);

function queryOf(job) {
  const options = { ...chosen[job], ...JOBS[job].always, csv: true, preview: PREVIEWED };
  const asSecond = ([name, value]) => [name === "label_field" ? name : `second_${name}`, value];
  const ofSecond = secondFile(job)?.query().map(asSecond) ?? [];
  return [...rows.query(), ...ofSecond, ...Object.entries(options).filter(([, value]) => value)];
}

function send(job, files, signal) {
  const query = queryOf(job);
  if (files.length === 1) return call("PUT", [job, files[0].name], { body: files[0], query, signal });
  const body = new FormData();
  for (const file of files) body.append("file", file);
  return call("PUT", [job], { body, query, signal });
}

/** A browser will not send a file again once it has been corrected, so each can be chosen anew. */
function refusal(error, { job }) {
  if (!["invalid_input", "file_changed"].includes(error.code)) return null;
  const parts = error.details.parts?.map((part) => (part.name ? { ...part, name: part.name.replace("second_", "") } : part));
  const again = (source) => h("button", { onclick: source.choose }, t("chooseNamedAgain", source.file()));
  const shown = failure({ message: inFormsWords({ message: error.message, details: { parts } }) });
  shown.append(h("div.row", {}, filesOf(job).filter((source) => source.file()).map(again)));
  return shown;
}

function settings(job, service) {
  const own = chosen[job];
  const set = (option) => ({ target }) => (own[option] = target.value);
  const box = ([option, value, phrase]) => tick(t(phrase), Boolean(own[option]), (isOn) => (own[option] = isOn && value));
  const count = { type: "number", min: 1, max: 1000, value: own.clusters, placeholder: t("automatic") };
  const encoders = [["", t("automatic")], ...service.encoders];
  return h(
    "div.row.list-settings",
    {},
    labelled(t("listEncoder"), select(encoders, own.encoder, { onchange: set("encoder") })),
    job === "cluster" && labelled(t("groupCount"), h("input", { ...count, oninput: set("clusters") })),
    h("div", {}, JOBS[job].ticks.map(box)),
  );
}

/** Fills `place` with a menu of the fields in which the chosen collection may keep its labels. */
async function labelMenu(place, own) {
  const name = own.examples;
  fill(place);
  if (!name) return;
  const { fields = [] } = await call("GET", ["collections", name, "fields"]).catch(() => ({}));
  if (name !== own.examples) return;
  const options = [["", t("automatic")], ...fields.map((field) => field.name)];
  const menu = select(options, own.label_field, { onchange: () => (own.label_field = menu.value) });
  fill(place, labelled(t("labelField"), menu), h("p.hint", {}, t("labelFieldHint")));
}

/** A file or, where there are any, a collection. */
function secondList(job, service, collections, onChange) {
  const [{ option, source }, own] = [JOBS[job].second, chosen[job]];
  const names = collections.filter((each) => each.records).map((each) => each.name);
  if (!names.includes(own[option])) Object.assign(own, { [option]: "", label_field: "" });
  const zone = Object.assign(source.draw(service, onChange), { hidden: Boolean(own[option]) });
  const label = h("div");
  const offerLabels = () => job === "classify" && labelMenu(label, own);
  function onchange({ target }) {
    zone.hidden = Boolean((own[option] = target.value));
    own.label_field = "";
    offerLabels();
    onChange();
  }
  offerLabels();
  const sources = [["", t("fromFile")], ...names.map((name) => [name, t("fromCollection", { name })])];
  const menu = names.length > 0 && select(sources, own[option], { onchange, "aria-label": t(`${option}From`) });
  return listSection(`${option}List`, [zone, label], menu);
}

const listSection = (title, content, menu) =>
  h("section", { "aria-label": t(title) }, h("div.row.heading.inline", {}, h("h2", {}, t(title)), menu), content);

export function lists({ params, service, collections }) {
  let job = Object.hasOwn(JOBS, params.get("job")) ? params.get("job") : "match";
  const [form, hint] = [h("fieldset.reading"), h("span.hint")];
  const button = h("button.primary", { onclick: run });
  const slot = jobSlot("lists", {
    onBusy: (isBusy) => (form.disabled = isBusy),
    onDone: (result, about) => listResult(...(last = [result, about])),
    onFailed: refusal,
  });
  if (last) fill(slot.element, listResult(...last));

  function check() {
    const lacking = filesOf(job).map((source) => source.lacking()).find(Boolean);
    fill(hint, lacking);
    button.disabled = Boolean(lacking);
  }

  async function run() {
    if (form.querySelector(":invalid")?.reportValidity() === false) return;
    const files = filesOf(job).map((source) => source.file());
    const about = { job, file: files[0].name, other: files[1]?.name ?? chosen[job][JOBS[job].second?.option] };
    last = null;
    const ended = slot.run(about.file, about, async (signal) => {
      checkSize(files, service);
      return send(job, files, signal);
    });
    slot.element.scrollIntoView({ block: "nearest" });
    await ended;
    // The form was disabled, which took the focus from its button.
    if (document.activeElement !== document.body && document.activeElement !== button) return;
    slot.element.querySelector("button")?.focus({ preventScroll: true });
    slot.element.scrollIntoView({ block: "start" });
  }

  function draw() {
    note("lists", { job });
    fill(button, t(`${job}Action`));
    fill(
      form,
      h("p.about-job", {}, t(`${job}JobHint`)),
      h(
        "div.list-sources",
        {},
        listSection("yourList", rows.draw(service, check)),
        JOBS[job].second && secondList(job, service, collections, check),
      ),
      settings(job, service),
      h("div.row", {}, button, hint),
    );
    check();
  }

  const jobs = Object.keys(JOBS).map((each) => [each, t(`${each}Job`)]);
  const jobChoice = choices(t("listJob"), jobs, job, (next) => {
    job = next;
    draw();
  });
  draw();
  return [
    h("h1", {}, t("listsTitle")),
    h("p.lead", {}, t("listsHint")),
    h("div.row.toolbar", {}, jobChoice),
    form,
    slot.element,
  ];
}
