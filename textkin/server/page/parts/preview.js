// The dialog that shows how an upload is read and what it would change, before anything is written.

import { call, cancelJob, followJob, listCollections } from "../api.js";
import { fill, h } from "../dom.js";
import { t } from "../words.js";
import { namesApart, send } from "./batches.js";
import { foreseen } from "./changes.js";
import { columnChooser, inFormsWords, isAboutReading } from "./columns.js";
import { labelled, onTyping, select, tick } from "./controls.js";
import { sourceName } from "./sources.js";
import { failure, region } from "./states.js";
import { fileFailure } from "./upload.js";

const ROLES = [
  ["text_field", "questionRole", true],
  ["variant_field", "wordingsRole", true],
  ["answer_field", "answerRole"],
  ["id_field", "idRole"],
];
// Neither can be a collection's or a source's name.
const [NEW, APART, SAME] = ["/new", "/apart", "/same"];

const collectionName = (name) =>
  name
    .replace(/(\.[^.]*)?(\.gz|\.bz2|\.xz|\.zst)?$/i, "")
    .replace(/[^\p{L}\p{N}_.-]+/gu, "-")
    .replace(/^[.-]+|[.-]+$/g, "")
    .slice(0, 120) || "input";

export const labelOf = ({ names, files }) =>
  names.length > 1 ? t("fileCount", { n: files.length }) : names[0];

/** A source's columns, as the chooser names them. */
function columnsOf({ text_fields, variant_fields, answer_field, id_field, named_only }) {
  const stated = { variant_field: variant_fields, answer_field, id_field };
  const names = Object.entries(stated).filter(([, value]) => value || named_only);
  if (text_fields) names.push(["text_field", text_fields]);
  return Object.fromEntries(names.map(([option, value]) => [option, [value ?? []].flat()]));
}

/**
 * Resolves to {into, query, renamed}, with which `send` does what was shown, or to nothing if it is cancelled.
 * It rejects, without a dialog, for a file that no choice could make readable.
 * `open` names the collection to propose, `place` says which of several batches this is, and `choose` opens the picker.
 */
export async function preview({ batch, service, open, place, choose }) {
  const { file, names } = batch;
  const existing = (await listCollections()).map((each) => each.name);
  const chooser = file && columnChooser({ file, purpose: "records", roles: ROLES, onChange: foresee });
  let reading = chooser ? chooser.load() : Promise.resolve();
  await reading.catch((error) => isAboutReading(error) || Promise.reject(error));

  let [sources, relation, doubt, isKept, isOverwritten, shown, mayKeep] = [[]];
  let isReadAsProposed = true;
  const taken = () => sources.filter(({ name }) => name.startsWith("upload:")).map(sourceName);
  const clashes = () => names.filter((name) => taken().includes(name));

  const target = select([...existing, [NEW, t("aNewCollection")]], existing.includes(open) ? open : NEW, {
    onchange: retarget,
  });
  let proposed = collectionName(names.length > 1 ? "" : names[0]);
  for (let [stem, n] = [proposed, 2]; existing.includes(proposed); n++) proposed = `${stem}-${n}`;
  const name = onTyping(h("input", { value: proposed, maxlength: 128 }), 400, foresee);
  name.addEventListener("input", () => (confirm.disabled = true));
  const encoder = select(service.encoders.filter((each) => !/^blend\b/.test(each)));
  const ofNew = [labelled(t("newName"), name), labelled(t("newEncoder"), encoder)];
  const [relations, terms, changes] = [h("div.relation"), h("div.terms"), region(h("div.changes", { "aria-live": "polite" }))];
  const confirm = h("button.primary", { disabled: true, onclick: () => dialog.close("yes") }, t("add"));
  const isNew = () => target.value === NEW;

  async function fetchSources() {
    const into = target.value;
    const found = isNew() ? [] : (await call("GET", ["collections", into, "sources"])).sources;
    if (into !== target.value) return;
    sources = found;
    if (!chooser?.kind() || !isReadAsProposed) return;
    const same = sources.find((each) => each.name === `upload:${file.name}`);
    // A sheet under a new name most likely has the columns of an earlier one.
    const alike = sources
      .toSorted((one, other) => other.last_run.localeCompare(one.last_run))
      .map(({ options }) => columnsOf(options))
      .find((columns) => Object.values(columns).flat().length && chooser.fits(columns));
    const { sheet, encoding, format } = same?.options ?? {};
    await chooser.recall(same ? { sheet, encoding, format, ...columnsOf(same.options) } : (alike ?? {}));
  }

  let known;
  function retarget() {
    for (const field of ofNew) field.hidden = !isNew();
    [sources, relation, doubt, isKept, isOverwritten, mayKeep, known] = [[]];
    foresee();
  }

  function request() {
    const { query = [], isChanged } = chooser ? chooser.options() : {};
    const isApart = relation === APART;
    const options = {
      named_only: chooser && Boolean(isChanged),
      replaces: ![APART, SAME].includes(relation) && relation,
      keep: isApart || isKept,
      overwrite: isOverwritten,
    };
    const stated = Object.entries(options).filter(([option, value]) => value || (chooser && option === "named_only"));
    return {
      into: isNew() ? name.value.trim() : target.value,
      query: [...query, ...stated],
      renamed: isApart ? namesApart(batch, taken()) : new Map(),
    };
  }

  async function dryRun(signal) {
    const asked = request();
    const job = await send(batch, { ...asked, query: [...asked.query, ["dry_run", true]] }, signal);
    try {
      return { asked, result: await followJob(job, undefined, signal) };
    } catch (error) {
      if (signal.aborted) cancelJob(job.id).catch(() => {});
      if (signal.aborted || error.param !== "replaces" || !error.details.earlier) throw error;
      doubt = error.details;
      if (relation || !doubt.keep) return { question: t("replacesDoubt", { earlier: sourceName({ name: doubt.earlier }) }) };
      relation = doubt.earlier;
      return dryRun(signal);
    }
  }

  async function look(signal) {
    try {
      await reading;
      await (known ??= fetchSources());
      if (chooser && chooser.lacking()) return { question: chooser.lacking() };
      if (isNew() && !name.value.trim()) return { question: t("needsName") };
      if (isNew() && (await listCollections()).some((each) => each.name === name.value.trim()))
        return { question: t("nameTaken") };
      return await dryRun(signal);
    } catch (error) {
      if (error.code === "unreachable") known = null;
      return { error };
    }
  }

  function foresee(reread) {
    if (reread) [reading, isReadAsProposed] = [reread, false];
    confirm.disabled = true;
    changes.load(look, draw);
  }

  function drawRelations() {
    const clashing = clashes();
    const mayReplace = ({ name, kind }) =>
      name === doubt?.earlier || (names.length === 1 && name !== `upload:${names[0]}` && (kind === "folder") === !file);
    const others = new Map(sources.filter(mayReplace).map((each) => [each.name, sourceName(each)]));
    const listed = clashing.slice(0, 3).join(", ") + (clashing.length > 3 ? "…" : "");
    const renamed = [...namesApart(batch, taken()).values()];
    const options = [
      ...(clashing.length ? [[SAME, t("newerVersion", { name: listed })]] : []),
      [APART, clashing.length ? t("keepBothAs", { name: renamed[0] }) : t("somethingNew")],
      ...[...others].map(([value, name]) => [value, t("newerVersion", { name })]),
    ];
    const onchange = ({ target }) => {
      [relation, isKept, mayKeep] = [target.value];
      foresee();
    };
    const isCopy = doubt?.keep && relation === doubt.earlier;
    const notice =
      (clashing.length > 0 && relation !== APART && t("nameClash", { name: listed })) ||
      (isCopy && t("copyDoubt", { earlier: sourceName({ name: relation }) }));
    const hadFocus = relations.contains(document.activeElement);
    const menu = select(options, relation, { onchange });
    fill(relations, notice && h("p.notice", {}, notice), options.length > 1 && labelled(t("relation"), menu));
    if (hadFocus) menu.focus();
  }

  function draw({ asked, result, question, error }) {
    drawRelations();
    const net = result?.net;
    // Each box stays once it has appeared, so that it can be cleared again.
    if (error?.param === "overwrite") isOverwritten ??= false;
    mayKeep ||= net?.removed > 0;
    const focused = terms.contains(document.activeElement) && document.activeElement.name;
    const term = (name, isOn, set) => tick(t(name), isOn, (value) => foresee(void set(value)), { name });
    fill(
      terms,
      mayKeep && term("keepMissing", isKept, (value) => (isKept = value)),
      isOverwritten !== undefined && term("overwriteEdits", isOverwritten, (value) => (isOverwritten = value)),
    );
    if (focused) terms.querySelector(`[name=${focused}]`)?.focus();
    if (question) return h("p.notice", { role: "alert" }, question);
    if (error) return refusal(error);
    shown = { ...asked, query: [...asked.query, ...(net.removed && !isKept ? [["sync", true]] : [])] };
    const isReplacing = net.replaced + net.removed > 0;
    fill(confirm, t(isReplacing ? "applyChanges" : "add")).className = net.removed ? "danger" : "primary";
    confirm.disabled = false;
    return foreseen(result, batch.skipped);
  }

  function refusal(error) {
    if (error.param === "overwrite") return h("p.notice", { role: "alert" }, inFormsWords(error));
    if (error.param === "name") return h("p.notice", { role: "alert" }, error.message);
    if (error.code === "unreachable" || error.status === 429) return failure(error, () => foresee(chooser && !chooser.kind() && chooser.load()));
    const again = () => {
      dialog.close();
      choose(!file && batch.files[0][0].includes("/"));
    };
    return fileFailure(error, again);
  }

  const title = labelOf(batch);
  const dialog = h(
    "dialog.preview",
    { "aria-label": t("previewOf", { name: title }) },
    h("div", {}, h("h2", { tabindex: -1, autofocus: true }, title), h("p.hint", {}, place, t("nothingYet"))),
    h(
      "div.sheet",
      {},
      h("div.fields", {}, labelled(t("into"), target), ofNew),
      chooser && chooser.element,
      relations,
      changes.element,
      terms,
    ),
    h("div.row", {}, h("button", { onclick: () => dialog.close() }, t("cancel")), confirm),
  );
  document.body.append(dialog);
  dialog.showModal();
  retarget();
  await new Promise((resolve) => dialog.addEventListener("close", resolve));
  dialog.remove();
  changes.show();
  if (dialog.returnValue !== "yes") return undefined;
  return { ...shown, query: [...shown.query, ...(isNew() ? [["encoder", encoder.value]] : [])] };
}
