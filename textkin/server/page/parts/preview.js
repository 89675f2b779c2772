// The dialog that shows how an upload is read and what it would change, before anything is written.

import { call, cancelJob, followJob, listCollections } from "../api.js";
import { fill, h } from "../dom.js";
import { t } from "../words.js";
import { send } from "./batches.js";
import { foreseen, tally } from "./changes.js";
import { columnChooser, inFormsWords, isAboutReading } from "./columns.js";
import { labelled, onTyping, select, tick } from "./controls.js";
import { relationChoice } from "./relation.js";
import { failure, region } from "./states.js";
import { fileFailure } from "./upload.js";

const ROLES = [
  ["text_field", "questionRole", true],
  ["variant_field", "wordingsRole", true],
  ["answer_field", "answerRole"],
  ["id_field", "idRole"],
];
const NEW = "/new";

export const labelOf = ({ names, files }) =>
  names.length > 1 ? t("fileCount", { n: files.length }) : names[0];

function newName({ names }, existing) {
  const own = names[0]
    .replace(/(\.[^.]*)?(\.gz|\.bz2|\.xz|\.zst)?$/i, "")
    .replace(/[^\p{L}\p{N}_.-]+/gu, "-")
    .replace(/^[.-]+|[.-]+$/g, "")
    .slice(0, 120);
  const stem = (names.length === 1 && own) || t("documentsName");
  let name = stem;
  for (let n = 2; existing.includes(name); n++) name = `${stem}-${n}`;
  return name;
}

/** A source's columns, as the chooser names them. */
function columnsOf({ text_fields, variant_fields, answer_field, id_field, named_only }) {
  const stated = { variant_field: variant_fields, answer_field, id_field };
  const names = Object.entries(stated).filter(([, value]) => value || named_only);
  if (text_fields) names.push(["text_field", text_fields]);
  return Object.fromEntries(names.map(([option, value]) => [option, [value ?? []].flat()]));
}

/** The options of the source of this name, or else the columns of the latest one that has the file's. */
function earlierOptions(file, chooser, sources) {
  const same = sources.find(({ name }) => name === `upload:${file.name}`)?.options;
  if (same) return { sheet: same.sheet, encoding: same.encoding, format: same.format, ...columnsOf(same) };
  return sources
    .toSorted((one, other) => other.last_run.localeCompare(one.last_run))
    .map(({ options }) => columnsOf(options))
    .find((columns) => Object.values(columns).flat().length && chooser.fits(columns));
}

/**
 * Resolves to {into, query, renamed}, with which `send` does what was shown, or to nothing if it is cancelled.
 * It rejects, without a dialog, for a file that no choice could make readable.
 * `open` names the collection to propose, `place` says which batch this is, and `choose` opens the picker.
 */
export async function preview({ batch, service, open, place, choose }) {
  const { file } = batch;
  const existing = (await listCollections()).map((each) => each.name);
  const chooser = file && columnChooser({ file, purpose: "records", roles: ROLES, onChange: reread });
  let reading = chooser?.load() ?? Promise.resolve();
  await reading.catch((error) => isAboutReading(error) || Promise.reject(error));

  const target = select([...existing, [NEW, t("aNewCollection")]], existing.includes(open) ? open : NEW, {
    onchange: retarget,
  });
  const isNew = () => target.value === NEW;
  const name = h("input", { value: newName(batch, existing), maxlength: 128, oninput: withdraw });
  const encoder = select(service.encoders.filter((each) => !/^blend\b/.test(each)));
  const ofNew = [labelled(t("newName"), onTyping(name, 400, foresee)), labelled(t("newEncoder"), encoder)];
  const [keep, overwrite] = ["keepMissing", "overwriteEdits"].map((phrase) =>
    tick(t(phrase), false, foresee),
  );
  const [relations, verdict] = [h("div"), h("div.verdict", { "aria-live": "polite" })];
  const changes = region(h("div.changes"));
  const confirm = h("button.primary", { disabled: true, onclick: () => dialog.close("yes") }, t("add"));
  let [relation, shown, isReadAsProposed] = [null, null, true];

  function clearTerms() {
    for (const term of [keep, overwrite]) [term.hidden, term.control.checked] = [true, false];
  }

  function retarget() {
    for (const field of ofNew) field.hidden = !isNew();
    relation = null;
    fill(relations);
    clearTerms();
    foresee();
  }

  function reread(next) {
    [reading, isReadAsProposed] = [next, false];
    foresee();
  }

  /** What was shown, or is on its way, no longer holds. */
  function withdraw() {
    confirm.disabled = true;
    changes.show();
    fill(verdict, h("span.hint", {}, t("checking")));
  }

  function foresee() {
    withdraw();
    changes.load(look, draw);
  }

  async function relate(signal) {
    const path = ["collections", target.value, "sources"];
    const sources = isNew() ? [] : (await call("GET", path, { signal })).sources;
    relation = relationChoice(batch, sources, () => foresee(clearTerms()));
    fill(relations, relation.element);
    const earlier = chooser && isReadAsProposed && earlierOptions(file, chooser, sources);
    if (earlier) await (reading = chooser.recall(earlier));
  }

  function request() {
    const [columns, { query, renamed }] = [chooser?.options(), relation.request()];
    if (columns) query.push(...columns.query, ["named_only", columns.isChanged]);
    if (keep.control.checked && !query.some(([option]) => option === "keep")) query.push(["keep", true]);
    if (overwrite.control.checked) query.push(["overwrite", true]);
    return { into: isNew() ? name.value.trim() : target.value, query, renamed };
  }

  async function dryRun(signal) {
    const asked = request();
    const job = await send(batch, { ...asked, query: [...asked.query, ["dry_run", true]] }, signal);
    try {
      return { asked, result: await followJob(job, undefined, signal) };
    } catch (error) {
      if (signal.aborted) cancelJob(job.id).catch(() => {});
      if (signal.aborted || error.param !== "replaces" || !error.details.earlier) throw error;
      const question = relation.settle(error.details);
      return question ? { question } : dryRun(signal);
    }
  }

  async function look(signal) {
    try {
      await reading;
      signal.throwIfAborted();
      if (!relation) await relate(signal);
      if (chooser?.lacking()) return { question: chooser.lacking() };
      const wanted = name.value.trim();
      if (isNew() && !wanted) return { question: t("needsName") };
      if (isNew() && (await listCollections()).some((each) => each.name === wanted))
        return { question: t("nameTaken") };
      return await dryRun(signal);
    } catch (error) {
      return error.param === "name" ? { question: error.message } : { error };
    }
  }

  function draw({ asked, result, question, error }) {
    fill(verdict, question && h("p.notice", { role: "alert" }, question), result && tally(result.net));
    if (error) requestAnimationFrame(() => changes.element.parentNode.scrollIntoView({ block: "nearest" }));
    if (!result) return error && refusal(error);
    const { replaced, removed } = result.net;
    if (removed) keep.hidden = false;
    // The person has seen how many go, so the server need not ask.
    shown = removed && !keep.control.checked ? { ...asked, query: [...asked.query, ["sync", true]] } : asked;
    fill(confirm, t(replaced || removed ? "applyChanges" : "add")).className = removed ? "danger" : "primary";
    confirm.disabled = false;
    return foreseen(result, batch.skipped);
  }

  function refusal(error) {
    if (error.param === "overwrite") {
      overwrite.hidden = false;
      return h("p.notice", { role: "alert" }, inFormsWords(error));
    }
    if (error.code === "unreachable" || error.status === 429)
      return failure(error, () => (chooser && !chooser.kind() ? reread(chooser.load()) : foresee()));
    return fileFailure(error, () => {
      dialog.close();
      choose(batch.files[0][0].includes("/"));
    });
  }

  const dialog = h(
    "dialog.preview",
    { "aria-label": t("previewOf", { name: labelOf(batch) }) },
    h(
      "div",
      {},
      h("h2", { tabindex: -1, autofocus: true }, labelOf(batch)),
      h("p.hint", {}, place, t("nothingYet")),
    ),
    h(
      "div.sheet",
      {},
      h("div", {}, h("div.fields", {}, labelled(t("into"), target), ofNew), relations),
      chooser?.element,
      h("div.foreseen", {}, changes.element, keep, overwrite),
    ),
    h("div.row", {}, verdict, h("button", { onclick: () => dialog.close() }, t("cancel")), confirm),
  );
  document.body.append(dialog);
  dialog.showModal();
  retarget();
  await new Promise((resolve) => dialog.addEventListener("close", resolve));
  dialog.remove();
  changes.show();
  if (dialog.returnValue !== "yes") return undefined;
  return isNew() ? { ...shown, query: [...shown.query, ["encoder", encoder.value]] } : shown;
}
