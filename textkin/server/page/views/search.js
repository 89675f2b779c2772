// Search as you type, "more like this", and the records that pass a filter.

import { href, note } from "../address.js";
import { call, mapOf } from "../api.js";
import { fill, h, icon } from "../dom.js";
import { toJson } from "../json.js";
import { choices, onTyping, select } from "../parts/controls.js";
import { linkButton } from "../parts/copying.js";
import { filters, readConditions, whereOf } from "../parts/filters.js";
import { byRecord, hitLists, isSure } from "../parts/hits.js";
import { mapCard } from "../parts/map.js";
import { followPlace, place } from "../parts/place.js";
import { cut, likeLink } from "../parts/record.js";
import { empty, loading, region } from "../parts/states.js";
import { followTyping } from "../parts/typing.js";
import { t } from "../words.js";

const RANKINGS = ["hybrid", "cosine", "euclidean", "bm25"];
const PAGE = 10;
const MOST_HITS = 200;
const MOST_LISTED = 1000;
const PASSAGES = 3;
const OPENING = 500;
const MAPPED_WHOLE = 1000;
let wasPicked = false;

export function search({ params, service, collections }) {
  const name = params.get("c");
  const fallback = collections.find((each) => each.records) ?? collections[0];
  const collection = name ? collections.find((each) => each.name === name) : fallback;
  const onward = (phrase) => h("a.button.primary", { href: href("collections") }, t(phrase));
  let content;
  if (collection) content = searching(params, collection, collections);
  else if (name) content = empty("search", t("noSuchCollection", { name }), null, onward("seeCollections"));
  else
    content = empty(
      "collections",
      t("noCollections"),
      t("noCollectionsHint"),
      service.access === "write" && onward("addFile"),
    );
  return [h("h1.unseen", {}, t("search")), content];
}

/** Neither hits nor listed records come with their whole text, which may be megabytes long. */
async function fetchHits(name, { query, like, k, where, rank_by }, signal) {
  const ask = (route, body) => call("POST", ["collections", name, route], { body: { where, ...body }, signal });
  const options = { k, rank_by, omit_text: true };
  if (query) return ask("search", { ...options, query, per_record: PASSAGES, draft: true });
  if (!like) {
    const { records, ...rest } = await ask("list", { limit: k, characters: OPENING });
    return { hits: records, ...rest };
  }
  const [found, liked] = await Promise.all([
    ask("neighbours", { ...options, id: like }),
    call("GET", ["collections", name, "text"], { query: { id: like, end: 2 * OPENING }, signal }),
  ]);
  return { ...found, liked };
}

function collectionPicker(collections, chosen, state) {
  const onchange = () => {
    wasPicked = true;
    location.hash = href("search", { c: picker.value, ...state() });
  };
  const names = collections.map((each) => each.name);
  const picker = select(names, chosen, { "aria-label": t("collection"), onchange });
  // Picking draws the view anew, and the next arrow key must still find the picker.
  if (wasPicked) queueMicrotask(() => picker.focus());
  wasPicked = false;
  return picker;
}

/** The first click changes what lies under the pointer, so the second would act on something else. */
function ignoreSecondClick(event) {
  if (event.detail < 2 || !event.target.closest("a, button")) return;
  event.preventDefault();
  event.stopPropagation();
}

function searching(params, collection, collections) {
  const { name } = collection;
  const conditions = readConditions(params.getAll("f"));
  const [results, count] = [region(h("div.results")), h("p.hint.count", { role: "status" })];
  const visit = followPlace();
  let like = params.get("like");
  let rank = RANKINGS.find((each) => each === params.get("rank"));
  let answered;
  // Among a person's own vectors, a text can only be matched by its words.
  const ranking = () => (like ? (rank ?? "cosine") : collection.encoder ? (rank ?? "hybrid") : "bm25");
  const kept = () => ({ rank: collection.encoder ? ranking() : rank, f: conditions.map(toJson) });
  const isSmall = collection.records > 2 && collection.records <= MAPPED_WHOLE;
  const hasMap = isSmall && matchMedia("(min-width: 60rem)").matches;
  const map = hasMap ? mapCard(collection, [380, 400], (id) => likeLink(name, id, kept())) : null;

  /** `before` is how many records were shown when more were asked for. */
  function run({ isStep = false, k = PAGE, before } = {}) {
    if (visit.signal.aborted) return;
    const query = like ? "" : box.value.trim();
    note("search", { c: name, q: query, like, rank, f: conditions.map(toJson) }, { isStep });
    place().shown = k;
    for (const radio of rankings.querySelectorAll("input")) {
      radio.checked = radio.value === ranking();
      radio.disabled = !(like || collection.encoder || radio.checked);
    }
    if (!query && !like && !conditions.length) {
      announce();
      visit.restore();
      return results.show(invitation());
    }
    const asked = { query, like, k, where: whereOf(conditions), rank_by: ranking() };
    async function find(signal) {
      const started = performance.now();
      try {
        return { ...(await fetchHits(name, asked, signal)), ms: Math.round(performance.now() - started) };
      } catch (error) {
        if (!signal.aborted) announce();
        throw error;
      }
    }
    function waiting() {
      announce();
      return [h("p.hint", {}, query ? t("searchingFor", { query: cut(query, 80) }) : t("loading")), loading()];
    }
    results.load(find, (found) => draw(found, asked, before), !before && waiting);
  }

  function draw({ hits, total, liked, warnings, answer_fields: answerFields, ms }, { query, k }, before) {
    const [groups, isListing] = [byRecord(hits), !query && !liked];
    const n = total ?? groups.length;
    announce(groups, isListing ? total != null && t("passing", { n }) : t("found", { n, ms }));
    if (hits.some(isSure)) answered = query;
    visit.restore();
    const firstAdded = () => results.element.querySelectorAll(".onward button")[before];
    if (before) queueMicrotask(() => firstAdded()?.focus({ preventScroll: true }));
    const onFilter = (field, value) => filter.add([field, "$eq", value]);
    const advice = conditions.length > 0 && (warnings || !hits.length) && filter.advice(warnings);
    const hasMore = hits.length === k && k !== total && k < (isListing ? MOST_LISTED - 2 * PAGE : MOST_HITS);
    const more = () => run({ k: k + 2 * PAGE, before: groups.length });
    return [
      liked && likeBanner(liked),
      hits.length
        ? [advice, hitLists(name, groups, { onFilter, answerFields, kept: kept() })]
        : empty("search", t("noHits"), t(isListing ? "noneListedHint" : "noHitsHint"), advice),
      hasMore && h("button.more", { onclick: more }, t("more")),
    ];
  }

  function announce(groups = [], words) {
    fill(count, groups.length > 0 && words);
    map?.pin(groups.map(([hit]) => hit.id));
  }

  function likeBanner(record) {
    const clear = { onclick: () => enter(""), "aria-label": t("remove", { what: t("like") }) };
    const text = cut(record.text || like, 160);
    return h(
      "div.row.liked",
      {},
      h("span", {}, t("likeOf")),
      h("strong", {}, text),
      h("button.quiet", clear, icon("close")),
    );
  }

  function invitation() {
    if (!collection.records) return empty("collections", t("noRecords"));
    const examples = h("div.row.examples");
    const example = ({ text }) =>
      h("button.chip", { onclick: () => enter(text) }, h("span", {}, cut(text, 60)));
    const offer = (points) => {
      const worded = points.filter((point) => point.text);
      fill(examples, worded.filter((_, place) => place % Math.ceil(worded.length / 6) === 0).map(example));
    };
    mapOf(collection).then(offer, () => {});
    return h(
      "div.card",
      {},
      empty("search", t("start", { n: collection.records }), t("startHint"), examples),
    );
  }

  function typed() {
    const isStep = typing.isNewSearch() || Boolean(like);
    like = null;
    run({ isStep });
  }

  function enter(text) {
    box.value = text;
    box.focus();
    typed();
  }

  function onkeydown(event) {
    if (event.key !== "Enter" || event.isComposing || like) return;
    typed();
    typing.finish();
  }

  /** What the list shows is a draft. A finished query is asked in earnest, and kept if nothing answers it. */
  function askInEarnest(query) {
    const body = { query, k: 1, omit_text: true };
    if (query !== answered) call("POST", ["collections", name, "search"], { body }).catch(() => {});
  }

  const box = h("input", {
    type: "search",
    value: params.get("q"),
    placeholder: t("ask"),
    "aria-label": t("search"),
    autocomplete: "off",
    "data-first": !like,
    onkeydown,
  });
  const typing = followTyping(box, askInEarnest);
  const filter = filters(name, conditions, () => run({ isStep: true }));
  const options = RANKINGS.map((each) => [each, t(each), t(`${each}Hint`)]);
  const rankings = choices(t("ranking"), options, rank, (chosen) => {
    rank = chosen;
    run({ isStep: true });
  });
  const picker = collectionPicker(collections, name, () => ({ q: box.value, rank }));
  const below = h("div", {}, filter.panel, h(map ? "div.beside" : "div", {}, results.element, map?.element));
  below.addEventListener("click", ignoreSecondClick, { capture: true });
  run({ k: place().shown });
  return [
    h("div.query", { role: "search" }, icon("search"), onTyping(box, 120, typed), picker),
    h("div.row.toolbar", {}, rankings, filter.button, count, linkButton()),
    below,
  ];
}
