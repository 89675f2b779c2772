// A hit's passage: its text with the matched words marked, and where it stands in its document.

import { h } from "../dom.js";
import { t } from "../words.js";

const LONGEST_PASSAGE = 1200;
const SHOWN = 420;
const LEAD_IN = 60;

/** The server counts code points, where a JavaScript string counts UTF-16 units. */
export const cut = (text, most) => {
  const points = [...text.slice(0, 2 * most + 2)];
  return points.length > most ? `${points.slice(0, most).join("")}…` : text;
};

/** Gives a function that draws a range of the record. `text` is the part of it that begins at `start`. */
export function marker(text, start, matches = []) {
  const points = [...text];
  const isMatch = new Uint8Array(points.length);
  for (const span of matches) isMatch.fill(1, ...span.map((at) => Math.max(at - start, 0)));
  return (from, to) => {
    const runs = [];
    for (let at = from - start, next = at + 1, stop = to - start; at < stop; next++) {
      if (next < stop && isMatch[next] === isMatch[at]) continue;
      const run = points.slice(at, next).join("");
      runs.push(isMatch[at] ? h("mark", {}, run) : run);
      at = next;
    }
    return runs;
  };
}

/** Among a person's own vectors, a whole book is one passage. */
export function shownRange({ passage: [start, end], matches = [] }) {
  if (end - start <= LONGEST_PASSAGE) return [start, end];
  const from = Math.max((matches[0]?.[0] ?? start) - LEAD_IN, start);
  return [from, Math.min(from + SHOWN, end)];
}

/** A hit's passage, or the opening of a record that is no hit. */
export function excerpt(record) {
  if (!record.passage) return h("p.text", { dir: "auto" }, cut(record.text, SHOWN));
  const [[start, end], [from, to]] = [record.passage, shownRange(record)];
  const [text, offset] = record.excerpt ? [record.excerpt, start] : [record.text, 0];
  const draw = marker(text, offset, record.matches);
  const isOfDocument = start > 0 || to < end || citation(record);
  const runs = [from > start && "…", draw(from, to), to < end && "…"];
  return h(isOfDocument ? "p.text.of-document" : "p.text", { dir: "auto" }, runs);
}

export function citation({ headings = [], page, line }) {
  const numbers = [page && t("onPage", { page }), line && t("onLine", { line })];
  return [cut(headings.join(" › "), 240), ...numbers].filter(Boolean).join(" · ") || null;
}
