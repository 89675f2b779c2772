// A record or a hit: its text with highlights, its metadata and its figures.

import { href } from "../address.js";
import { fill, h } from "../dom.js";
import { t } from "../words.js";
import { metadataParts } from "./metadata.js";
import { citation, cut, excerpt } from "./passage.js";
import { openReader } from "./reader.js";

export { cut };

/** `kept` is the ranking and the filters to go on with. */
export const likeLink = (collection, id, kept) => href("search", { c: collection, like: id, ...kept });

/** Rounded down, so that a weak hit never reads as 50%. */
const percent = (share) => `${Math.floor(share * 100)}%`;

function figures({ confidence, cosine, euclidean, known }) {
  const figure = (name, shown) =>
    h("div", { title: t(`${name}Hint`) }, h("dt", {}, t(name)), h(`dd.${name}`, {}, shown));
  if (cosine == null && confidence == null) return null;
  return h(
    "div.figures",
    { "--share": confidence ?? Math.max(cosine, 0) },
    h(
      "dl",
      {},
      confidence != null && figure("confidence", percent(confidence)),
      cosine != null && [figure("cosine", cosine.toFixed(3)), figure("euclidean", euclidean.toFixed(3))],
    ),
    !known && h("small", {}, t("unknown")),
  );
}

const opener = (collection, record, phrase) =>
  h("button.open", { onclick: () => openReader(collection, record) }, t(phrase));

function otherPassages(collection, hits) {
  const item = (hit) =>
    h(
      "li",
      {},
      h("p.note.citation", {}, citation(hit)),
      excerpt(hit),
      opener(collection, hit, "readHere"),
    );
  const summary = h("summary", {}, t("otherPassages", { n: hits.length }));
  const list = h("ul");
  return h("details.others", { ontoggle: () => fill(list, hits.map(item)) }, summary, list);
}

/** `others` are further hits in the same record. See `metadataParts` and `likeLink` for the other options. */
export function recordItem(collection, record, { onFilter, action, answerFields, kept, others = [] } = {}) {
  const { answers, notes, tags } = metadataParts(record.metadata, { answerFields, onFilter });
  const place = citation(record);
  return h(
    "li.record",
    { "data-id": record.id },
    h(
      "div.body",
      {},
      place && h("p.note.citation", {}, place),
      excerpt(record),
      record.variant && h("p.note", {}, h("span.name", {}, t("variant")), " ", cut(record.variant, 240)),
      answers,
      notes,
      h(
        "div.row.tags",
        {},
        h("code", {}, cut(record.id, 48)),
        tags,
        h(
          "span.onward",
          {},
          opener(collection, record, "readWhole"),
          h("a.like", { href: likeLink(collection, record.id, kept) }, t("like")),
        ),
      ),
      others.length > 0 && otherPassages(collection, others),
    ),
    figures(record),
    action,
  );
}
