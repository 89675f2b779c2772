// One encoder's figures for every pair of sentences, as a shaded table.

import { h } from "../dom.js";
import { t } from "../words.js";

export const pairsOf = (count) =>
  Array.from({ length: count }, (_, a) => Array.from({ length: a }, (_, b) => [b, a])).flat();

/** `result` follows the order of `pairsOf`. A stronger shade is nearer, under either measure. */
export function heatmap(sentences, result, measure) {
  const values = result[`${measure}s`];
  const farthest = Math.max(...result.euclideans) || 1;
  const heat = (value) => Math.max(measure === "cosine" ? value : 1 - value / farthest, 0);
  const known = [...values.keys()].filter((place) => !result.unknown.includes(place));

  const cell = (a, b) => {
    if (a === b) return h("td.self");
    const place = (Math.max(a, b) * (Math.max(a, b) - 1)) / 2 + Math.min(a, b);
    if (!known.includes(place)) return h("td", { title: t("unknown") }, "–");
    const value = values[place];
    const title = `${sentences[a]}\n${sentences[b]}\n${t(measure)} ${value.toFixed(4)}`;
    const shown = value.toFixed(value < 10 ? 2 : 0).replace("-0.00", "0.00");
    return h(
      heat(value) > 0.76 ? "td.warm.hot" : heat(value) > 0.53 ? "td.warm" : "td",
      { title, "--heat": heat(value) },
      shown,
    );
  };
  const number = (place, scope) => h("th", { scope, title: sentences[place] }, place + 1);
  const row = (_, a) =>
    h(
      "tr",
      {},
      number(a, "row"),
      sentences.map((_, b) => cell(a, b)),
    );
  const closest = pairsOf(sentences.length)[known.toSorted((a, b) => heat(values[b]) - heat(values[a]))[0]];
  return h(
    "section.card.heatmap",
    { "aria-label": result.encoder },
    h(
      "div.row.heading",
      {},
      h("h2", {}, result.encoder),
      closest && h("span.hint", {}, `${t("closest")} ${closest[0] + 1} · ${closest[1] + 1}`),
    ),
    h(
      "table",
      {},
      h(
        "tr",
        {},
        h("td.corner"),
        sentences.map((_, place) => number(place, "col")),
      ),
      sentences.map(row),
    ),
  );
}
