// Adding files and folders to a collection: each batch is previewed, and then indexed as a job.

import { fill, h } from "../dom.js";
import { t } from "../words.js";
import { batchesOf, send } from "./batches.js";
import { outcome, skippedList } from "./changes.js";
import { dropZone } from "./drop.js";
import { jobSlot } from "./job.js";
import { labelOf, preview } from "./preview.js";
import { failure, loading } from "./states.js";
import { checkSize, fileFailure } from "./upload.js";

// These outlive the view, which is drawn again after each batch.
const earlier = h("div.earlier");
let [latest, isAccepting] = [null, false];

/** `collection` is the open one, if any. `onChange(name)` refreshes the view and shows that collection. */
export function adding({ service, collection, onChange }) {
  const zone = dropZone({ name: "dropFile", many: true, onFiles: accept });
  const choose = (isFolder) => latest.choose(isFolder);
  // On a phone this card lies under all the records, where its progress and errors would go unseen.
  const reveal = () => requestAnimationFrame(() => slot.element.scrollIntoView({ block: "nearest" }));

  async function refresh(name) {
    const { top, bottom } = slot.element.getBoundingClientRect();
    // The job's end is known whether or not the list of collections can be fetched just then.
    await onChange(name).catch(() => {});
    if (top < innerHeight && bottom > 0) reveal();
  }

  latest = zone;
  const slot = jobSlot("adding", {
    onBusy: zone.disable,
    async onDone(result, about) {
      await refresh(about.into);
      return outcome(result, about);
    },
    async onFailed(error, { into }) {
      await refresh(into);
      if (error.code === "cancelled") return h("p.hint", {}, t("indexingCancelled"));
      return fileFailure(error, choose);
    },
  });

  async function index(batches) {
    let open = collection?.name;
    for (const [number, batch] of batches.entries()) {
      fill(slot.element, loading());
      const place = batches.length > 1 && `${t("batchOf", { n: number + 1, total: batches.length })} `;
      try {
        checkSize(
          batch.files.map(([, file]) => file),
          service,
        );
        const agreed = await preview({ batch, service, open, place, choose });
        if (!agreed) return void fill(slot.element);
        open = agreed.into;
        const about = { into: open, label: labelOf(batch), unsent: batch.skipped };
        reveal();
        if (!(await slot.run(about.label, about, (signal) => send(batch, agreed, signal)))) return;
      } catch (error) {
        fill(slot.element, fileFailure(error, choose));
        reveal();
      }
      if (number + 1 < batches.length) earlier.append(h("div.outcome", {}, [...slot.element.children]));
    }
  }

  async function accept(dropped) {
    if (isAccepting) return;
    isAccepting = true;
    fill(earlier);
    fill(slot.element, loading());
    try {
      const { batches, skipped } = await batchesOf(await dropped);
      if (batches.length) return await index(batches);
      fill(slot.element, failure({ message: t("nothingReadable") }), skippedList(skipped));
    } catch (error) {
      fill(slot.element, failure(error));
    } finally {
      isAccepting = false;
    }
    reveal();
  }

  const hint = collection ? t("addsTo", collection) : t("addsToNew");
  return h(
    "section.card.adding",
    {},
    h("h2", {}, t("addFiles")),
    h("p.hint", {}, hint),
    zone.element,
    earlier,
    slot.element,
  );
}
