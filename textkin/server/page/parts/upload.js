// One file, from its drop zone through the choice of its columns to its job's result.

import { call } from "../api.js";
import { fill, h } from "../dom.js";
import { t } from "../words.js";
import { columnChooser, inFormsWords, isAboutReading } from "./columns.js";
import { dropZone } from "./drop.js";
import { jobSlot } from "./job.js";
import { failure, loading } from "./states.js";

export function checkSize(files, { max_upload_mb: n }) {
  if (files.reduce((sum, file) => sum + file.size, 0) > n * 2 ** 20) throw new Error(t("tooLarge", { n }));
}

/** The one file that a drop zone was given. */
export async function onlyFile(dropped, service) {
  const [[, file] = [], ...others] = await dropped;
  if (!file || others.length) throw new Error(t("oneFile"));
  checkSize([file], service);
  return file;
}

/** A failure that only another file, or the same one corrected, can mend. */
export function fileFailure(error, choose) {
  const shown = failure({ message: inFormsWords(error) });
  shown.append(h("button", { type: "button", onclick: choose }, t("chooseAgain")));
  return shown;
}

// A file that is waiting keeps its form when the view is drawn again.
const zones = new Map();

/**
 * Returns the elements of a drop zone. A dropped file's first rows are shown, with a menu over each column
 * and for its sheet and encoding. A button then runs the job, which can be cancelled and survives a reload.
 *
 * - `name`: the zone's phrase (`${name}Hint` is its second line), which also identifies it.
 * - `purpose`: "pairs", or "records" for a list. The server proposes the columns by it.
 * - `columns`: the roles, as [option, phrase, whether several columns may have it]. Pairs have `text_field` twice.
 * - `action`: the button's phrase.
 * - `target(file)`: called when the button is pressed. It resolves to the job's {path, query}, with the query
 *   as [name, value] pairs, or to nothing to stay put. The file's name and the chosen options are added.
 * - `onDone(result, {name}, job)`: what it returns is shown under the zone. `job` is the target, through JSON.
 *
 * The form stays after the job, so that it can be run again with other choices.
 * For a job without a file, use `jobSlot` in job.js.
 */
export function uploader({ name, service, purpose = "pairs", columns, action = "startJob", target, onDone }) {
  const state = zones.get(name) ?? { form: h("fieldset.reading") };
  const zone = dropZone({ name, onFiles: accept });
  zones.set(name, Object.assign(state, { zone, target, action }));
  const choose = () => state.zone.choose();
  const slot = jobSlot(name, {
    onBusy: (isBusy) => zone.disable((state.form.disabled = isBusy)),
    onDone: (result, { file, job }) => onDone(result, { name: file }, job),
    onFailed: (error) => (error.code === "cancelled" ? null : refusal(error)),
  });

  function refusal(error) {
    // A choice of the caller's, such as an encoder, or a lost connection, is no fault of the file.
    const isOfFile = error.code === "file_changed" || (error.code === "invalid_input" && !error.param);
    if (!isOfFile && !isAboutReading(error)) return failure(error);
    if (!isAboutReading(error)) fill(state.form);
    return fileFailure(error, choose);
  }

  async function accept(dropped) {
    fill(state.form);
    try {
      const file = await onlyFile(dropped, service);
      fill(slot.element, loading());
      offer(file);
    } catch (error) {
      fill(slot.element, failure(error));
    }
  }

  function offer(file) {
    const chooser = columnChooser({ file, purpose, roles: columns, onChange: settle });
    const [hint, button] = [h("span.hint"), h("button.primary", { onclick: run }, t(state.action))];
    const close = () => [state.form, slot.element].forEach((each) => fill(each));
    const buttons = h("div.row", {}, button, h("button", { onclick: close }, t("cancel")), hint);
    const form = h("div.card", {}, h("h3", {}, file.name), chooser.element, buttons);
    let turn;

    async function settle(reading) {
      [turn, state.file, button.disabled] = [reading, file, true];
      const error = await reading.catch((error) => error);
      if (turn !== reading || state.file !== file) return;
      if (!state.form.contains(form) && (!error || isAboutReading(error))) fill(state.form, form);
      fill(slot.element, error && refusal(error));
      fill(hint, chooser.lacking());
      button.disabled = Boolean(error || chooser.lacking());
    }

    async function run() {
      try {
        const job = await state.target(file);
        if (!job) return;
        const { query: chosen, named } = chooser.options();
        const isUnlabelled =
          purpose === "pairs" && chooser.kind() !== "lines" && !named("label_field").length;
        const query = [...job.query, ...chosen, ["label_field", isUnlabelled && "none"]].filter(
          ([, value]) => value,
        );
        const start = (signal) => call("PUT", [...job.path, file.name], { body: file, query, signal });
        await slot.run(file.name, { file: file.name, job }, start);
      } catch (error) {
        fill(slot.element, failure(error));
      }
    }

    settle(chooser.load());
  }

  return [zone.element, state.form, slot.element];
}
