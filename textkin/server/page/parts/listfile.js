// One of the files of a job on lists: its drop zone, and the choice of its columns.

import { fill, h, icon } from "../dom.js";
import { isChinese, t } from "../words.js";
import { columnChooser, isAboutReading } from "./columns.js";
import { dropZone } from "./drop.js";
import { loading } from "./states.js";
import { fileFailure, onlyFile } from "./upload.js";

/**
 * It outlives the view, which calls `draw(service, onChange)` for its elements.
 * `name` is the zone's phrase, and `roles` are as for `columnChooser`.
 */
export function listFile(name, roles) {
  const [form, trouble] = [h("div"), h("div.outcome")];
  let file, chooser, turn, zone, service, onChange, wasChinese;
  let isRead = false;

  const query = () => chooser.options().query.filter(([, value]) => value);
  const choose = () => zone.choose();

  function reload(earlier) {
    const kept = {};
    for (const [option, value] of earlier) (kept[option] ??= []).push(value);
    const close = h("button.quiet", { onclick: forget, "aria-label": t("removeFile", file) }, icon("close"));
    const card = h("div.card", {}, h("div.row.heading", {}, h("h3", {}, file.name), close), chooser.element);
    fill(form, loading());
    fill(trouble);
    settle(chooser.load(kept), card);
  }

  async function settle(reading, card = form.firstChild) {
    [turn, isRead] = [reading, false];
    onChange();
    const error = await reading.catch((error) => error);
    if (turn !== reading) return;
    if (error && !isAboutReading(error)) forget();
    else if (card !== form.firstChild) fill(form, card);
    fill(trouble, error && fileFailure(error, choose));
    isRead = !error;
    onChange();
  }

  function forget() {
    [file, turn, isRead] = [null, null, false];
    [form, trouble].forEach((each) => fill(each));
    onChange();
  }

  async function onFiles(dropped) {
    try {
      const next = await onlyFile(dropped, service);
      // A corrected file has its old columns, but may have been saved in another encoding.
      const earlier = next.name === file?.name ? query().filter(([option]) => option !== "encoding") : [];
      file = next;
      chooser = columnChooser({ file, purpose: "records", roles, onChange: settle });
      reload(earlier);
    } catch (error) {
      fill(trouble, fileFailure(error, choose));
    }
  }

  function draw(...given) {
    [service, onChange] = given;
    zone = dropZone({ name, onFiles });
    fill(trouble);
    if (file && (wasChinese !== isChinese() || !isRead)) reload(query());
    wasChinese = isChinese();
    return h("div.list-file", {}, zone.element, form, trouble);
  }

  /** What is still to be done, in words. */
  function lacking() {
    if (!file) return t(`${name}Needed`);
    return isRead ? chooser.lacking() : t("notReadYet", file);
  }

  return { draw, lacking, choose, query, file: () => file };
}
