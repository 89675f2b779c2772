// One encoder's figures for every pair of sentences, as a shaded table, and the legend for all of them.

import { fill, h } from "../dom.js";
import { PHRASES } from "../phrases.js";
import { t } from "../words.js";

const MOST_UNCROWDED = 7;
const SHOWN_AS_ZERO = 0.005;
const STEPS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

export const pairsOf = (count) =>
  Array.from({ length: count }, (_, a) => Array.from({ length: a }, (_, b) => [b, a])).flat();

const placeOf = (a, b) => (Math.max(a, b) * (Math.max(a, b) - 1)) / 2 + Math.min(a, b);
const fixed = (value, digits) => value.toFixed(digits).replace(/^-(0\.0+)$/, "$1");

/** What an encoder is, by the name that its spec begins with. */
export function aboutEncoder(spec) {
  const phrase = `about ${spec.split(/[:,]/)[0]}`;
  return t(phrase in PHRASES ? phrase : "aboutOtherEncoder");
}

export function legend(measure, results) {
  const swatch = (heat) => h("i", { "--heat": heat });
  return h(
    "div.row.hint.shades",
    { role: "note", "aria-label": t("shades") },
    h("span.scale", {}, t(`${measure}Far`), [0, 0.25, 0.5, 0.75, 1].map(swatch), t(`${measure}Near`)),
    h("span", {}, t("pickPair")),
    results.some((result) => result.unknown.length) && h("span", {}, `– ${t("unknownPair")}`),
  );
}

/** Lets a tap or the arrow keys pick a pair, which `describe` then spells out. */
function withPicking(table, count, start, describe) {
  const readout = h("div.readout", { role: "status" });
  let picked = start;
  function pick(a, b) {
    if (a === b || Math.min(a, b) < 0 || Math.max(a, b) >= count) return;
    picked = [a, b];
    table.querySelector(".picked")?.classList.remove("picked");
    table.rows[a + 1].cells[b + 1].classList.add("picked");
    fill(readout, describe(a, b));
  }
  table.addEventListener("click", ({ target }) => {
    const cell = target.closest("td");
    if (cell) pick(cell.parentNode.rowIndex - 1, cell.cellIndex - 1);
  });
  table.addEventListener("focus", () => table.matches(":focus-visible") && pick(...picked));
  table.addEventListener("keydown", (event) => {
    const step = !event.altKey && STEPS[event.key];
    if (!step) return;
    event.preventDefault();
    const moved = (by) => picked.map((each, axis) => each + by * step[axis]);
    const [a, b] = moved(1);
    pick(...moved(a === b ? 2 : 1));
  });
  return h("div", {}, table, readout);
}

/** `result` follows the order of `pairsOf`. A stronger shade is nearer, under either measure. */
export function heatmap(sentences, result, measure) {
  const [values, count] = [result[`${measure}s`], sentences.length];
  const known = [...values.keys()].filter((place) => !result.unknown.includes(place));
  const farthest = Math.max(...known.map((place) => result.euclideans[place])) || 1;
  const heat = (place) => Math.max(measure === "cosine" ? values[place] : 1 - values[place] / farthest, 0);
  const exactly = (place) =>
    known.includes(place) ? `${t(measure)} ${fixed(values[place], 4)}` : t("unknownPair");

  function cell(a, b) {
    if (a === b) return h("td.self");
    const place = placeOf(a, b);
    const [value, title] = [values[place], `${sentences[a]}\n${sentences[b]}\n${exactly(place)}`];
    if (!known.includes(place)) return h("td", { title }, "–");
    const full = fixed(value, value < 10 ? 2 : 0);
    const brief = /^\d\./.test(full) && value >= 0.995 ? fixed(value, 1) : full.replace("0.", ".");
    return h(
      heat(place) > 0.76 ? "td.warm.hot" : heat(place) > 0.53 ? "td.warm" : "td",
      { title, "--heat": heat(place) },
      h("span.full", {}, full),
      h("span.brief", {}, brief),
    );
  }
  const number = (place, scope) => h("th", { scope, title: sentences[place] }, place + 1);
  const row = (_, a) => h("tr", {}, number(a, "row"), sentences.map((_, b) => cell(a, b)));
  const table = h(
    count > MOST_UNCROWDED ? "table.crowded" : "table",
    { tabindex: 0, "aria-label": t("pickPair") },
    h("tr", {}, h("td.corner"), sentences.map((_, place) => number(place, "col"))),
    sentences.map(row),
  );
  const describe = (a, b) => [
    [a, b].map((place) => h("p", {}, h("b", {}, place + 1), sentences[place])),
    h("strong", {}, exactly(placeOf(a, b))),
  ];

  const alike = known.filter((place) => result.cosines[place] >= SHOWN_AS_ZERO);
  const closest = pairsOf(count)[alike.toSorted((a, b) => heat(b) - heat(a))[0]];
  const verdict = closest ? `${t("closest")} ${closest[0] + 1} · ${closest[1] + 1}` : t("noneAlike");
  return h(
    "section.card.heatmap",
    { "aria-label": result.encoder },
    h("div.row.heading", {}, h("h2", {}, result.encoder), count > 2 && h("span.hint", {}, verdict)),
    h("p.hint", {}, aboutEncoder(result.encoder)),
    withPicking(table, count, closest ?? [0, 1], describe),
  );
}
