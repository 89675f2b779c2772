// Adding files to a collection.

import { listCollections } from "../api.js";
import { h, icon } from "../dom.js";
import { t } from "../words.js";
import { confirmed, labelled, select } from "./controls.js";
import { uploader } from "./preview.js";

const COLUMNS = [
  ["text_field", "textColumn"],
  ["id_field", "idColumn"],
];

const nameFor = (file) =>
  file.name
    .replace(/(\.[^.]*)?(\.gz|\.bz2|\.xz|\.zst)?$/i, "")
    .replace(/[^\p{L}\p{N}_.-]+/gu, "-")
    .replace(/^[.-]+|[.-]+$/g, "")
    .slice(0, 128) || "input";

function outcome(result) {
  const skipped = Object.entries(result.skipped).map(
    ([kind, { count }]) => ` ${t("skipped", { n: count, kind })}`,
  );
  const unknown = result.unknown > 0 && ` ${t("unknownRecords", { n: result.unknown })}`;
  return h("p.success", {}, icon("done"), h("span", {}, t("indexed", result), skipped, unknown));
}

/** `collection` is the open one, if any. `onChange(name)` refreshes the view and shows that collection. */
export function adding({ service, collection, onChange }) {
  const name = h("input", { placeholder: t("fileName"), maxlength: 128 });
  const encoder = select(service.encoders.filter((each) => !/^blend\b/.test(each)));

  async function target(file) {
    const into = name.value.trim() || nameFor(file);
    const path = ["collections", into, "files"];
    const exists = (await listCollections()).some((each) => each.name === into);
    if (!exists) return { path, query: [["encoder", encoder.value]], into };
    const agreed = await confirmed(t("addTo", { name: into }), t("addToHint"), t("add"), "primary");
    return agreed && { path, query: [], into };
  }

  async function onDone(result, file, { into }) {
    await onChange(into);
    return outcome(result);
  }

  return h(
    "section.card.adding",
    {},
    h("h2", {}, t("addFile")),
    h("div.fields", {}, labelled(t("into"), name), labelled(t("newEncoder"), encoder)),
    uploader({ name: "dropFile", service, columns: COLUMNS, target, onDone }),
  );
}
