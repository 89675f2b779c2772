// A record or a hit: its text with highlights, its metadata and its figures.

import { href } from "../address.js";
import { h } from "../dom.js";
import { toJson } from "../json.js";
import { t } from "../words.js";

const SHOWN = 420;
const CONTEXT = 60;
const LONGEST_PASSAGE = 1200;
const LONGEST_TAG = 24;

export const cut = (text, most) => {
  const points = [...text.slice(0, 2 * most + 2)];
  return points.length > most ? `${points.slice(0, most).join("")}…` : text;
};

export const likeLink = (collection, id) => href("search", { c: collection, like: id });

/** Among a person's own vectors, a whole book is one passage. */
function shownPart([start, end], matches) {
  if (end - start <= LONGEST_PASSAGE) return [start, end];
  const [match] = matches.find(([at]) => at >= start && at < end) ?? [start];
  const from = Math.max(match - CONTEXT, start);
  return [from, Math.min(from + SHOWN, end)];
}

/** The server counts code points, where a JavaScript string counts UTF-16 units. */
function excerpt({ text, passage, matches = [] }) {
  if (!passage) return cut(text, SHOWN);
  const points = [...text];
  const [start, end] = shownPart(passage, matches);
  const margin = points.length <= SHOWN ? SHOWN : CONTEXT;
  const [from, to] = [Math.max(start - margin, 0), Math.min(end + margin, points.length)];
  const isMatch = new Uint8Array(points.length);
  for (const span of matches) isMatch.fill(1, ...span);
  const marked = (at, stop) => {
    const runs = [];
    for (let next = at + 1; at < stop; next++) {
      if (next < stop && isMatch[next] === isMatch[at]) continue;
      const run = points.slice(at, next).join("");
      runs.push(isMatch[at] ? h("mark", {}, run) : run);
      at = next;
    }
    return runs;
  };
  if (start === 0 && end === points.length) return marked(start, end);
  return [
    h("span.context", {}, from > 0 && "…", marked(from, start)),
    h("span.passage", {}, marked(start, end)),
    h("span.context", {}, marked(end, to), to < points.length && "…"),
  ];
}

function figures({ confidence, cosine, euclidean, known }) {
  const figure = (name, value) =>
    h("div", { title: t(`${name}Hint`) }, h("dt", {}, t(name)), h(`dd.${name}`, {}, value.toFixed(3)));
  if (cosine == null) return null;
  return h(
    "div.figures",
    { "--share": confidence ?? Math.max(cosine, 0) },
    h(
      "dl",
      {},
      confidence != null && figure("confidence", confidence),
      figure("cosine", cosine),
      figure("euclidean", euclidean),
    ),
    !known && h("small", {}, t("unknown")),
  );
}

/** With `onFilter`, a short value is a button that filters by it. */
export function recordItem(collection, record, { onFilter, action } = {}) {
  const [tags, notes] = [[], []];
  for (const [name, value] of Object.entries(record.metadata).slice(0, 24)) {
    const shown = typeof value === "string" ? value : toJson(value);
    const content = [h("span.name", {}, name), " ", cut(shown, 240)];
    const title = t("only", { what: `${name} = ${shown}` });
    if (shown.length > LONGEST_TAG) notes.push(h("p.note", {}, content));
    else if (!onFilter || typeof value === "object") tags.push(h("span.tag", {}, content));
    else tags.push(h("button.tag", { title, onclick: () => onFilter(name, value) }, content));
  }
  const page = record.page && t("onPage", { page: record.page });
  const place = [record.headings?.join(" › "), page].filter(Boolean).join(" · ") || null;
  const like = h("a.like", { href: likeLink(collection, record.id) }, t("like"));
  return h(
    "li.record",
    { "data-id": record.id },
    h(
      "div.body",
      {},
      h("p.text", { dir: "auto" }, excerpt(record)),
      place && h("p.note", {}, cut(place, 240)),
      record.variant && h("p.note", {}, h("span.name", {}, t("variant")), " ", cut(record.variant, 240)),
      notes,
      h("div.row.tags", {}, h("code", {}, cut(record.id, 48)), tags, like),
    ),
    figures(record),
    action,
  );
}
