// The hits of a search, a record at a time, with the weak ones set apart.

import { h, icon } from "../dom.js";
import { t } from "../words.js";
import { recordItem } from "./record.js";

const SURE = 0.5;

export const isSure = (hit) => hit.confidence == null || hit.confidence >= SURE;

/** Each record's hits, in the order of its best. */
export const byRecord = (hits) => [...Map.groupBy(hits, (hit) => hit.id).values()];

/** `options` are those of `recordItem`. The order is kept, so a weak hit above a sure one stays there. */
export function hitLists(collection, groups, options) {
  const items = groups.map(([best, ...others]) => recordItem(collection, best, { ...options, others }));
  const sure = groups.findLastIndex((hits) => hits.some(isSure)) + 1;
  const warning = h("div", {}, h("h2", {}, t("noCloseMatch")), h("p", {}, t("noCloseMatchHint")));
  return [
    sure > 0 && h("ol.card.hits", {}, items.slice(0, sure)),
    sure < items.length && [
      sure ? h("h2.weaker", {}, t("weakerHits")) : h("div.unsure", {}, icon("alert"), warning),
      h("ol.card.hits.weak", { start: sure + 1 }, items.slice(sure)),
    ],
  ];
}
