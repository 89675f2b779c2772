// Search as you type, and "more like this".

import { href, note } from "../address.js";
import { call, mapOf } from "../api.js";
import { fill, h, icon } from "../dom.js";
import { toJson } from "../json.js";
import { choices, onTyping, select } from "../parts/controls.js";
import { filters, readConditions, whereOf } from "../parts/filters.js";
import { copyButton } from "../parts/link.js";
import { mapCard } from "../parts/map.js";
import { cut, recordItem } from "../parts/record.js";
import { empty, region } from "../parts/states.js";
import { t } from "../words.js";

const SURE = 0.5;
const RANKINGS = ["hybrid", "cosine", "euclidean", "bm25"];
const PAGE = 10;
const MOST_HITS = 200;
const MAPPED_WHOLE = 1000;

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

function searching(params, collection, collections) {
  const path = ["collections", collection.name];
  const conditions = readConditions(params.getAll("f"));
  const [results, count] = [region(h("div.results")), h("p.hint.count", { role: "status" })];
  const isSmall = collection.records > 2 && collection.records <= MAPPED_WHOLE;
  const map = isSmall && matchMedia("(min-width: 60rem)").matches ? mapCard(collection, [380, 400]) : null;
  let like = params.get("like");
  let rank = RANKINGS.find((each) => each === params.get("rank"));
  // Among a person's own vectors, a text can only be matched by its words.
  const ranking = () => (like ? (rank ?? "cosine") : collection.encoder ? (rank ?? "hybrid") : "bm25");

  function run(k = PAGE) {
    const query = like ? "" : box.value.trim();
    note("search", { c: collection.name, q: query, like, rank, f: conditions.map(toJson) });
    for (const radio of rankings.querySelectorAll("input")) {
      radio.checked = radio.value === ranking();
      radio.disabled = !(like || collection.encoder || radio.checked);
    }
    if (!query && !like) {
      announce([]);
      return results.show(invitation());
    }
    const options = { k, rank_by: ranking(), where: whereOf(conditions) };
    const ask = (route, body, signal) =>
      call("POST", [...path, route], { body: { ...options, ...body }, signal });
    const original = (signal) => call("GET", [...path, "records"], { query: { id: like }, signal });
    async function find(signal) {
      const started = performance.now();
      const asked = like
        ? [ask("neighbours", { id: like }, signal), original(signal)]
        : [ask("search", { query }, signal)];
      try {
        const [{ hits }, liked] = await Promise.all(asked);
        return { hits, liked, ms: Math.round(performance.now() - started) };
      } catch (error) {
        if (!signal.aborted) announce([]);
        throw error;
      }
    }
    results.load(find, ({ hits, liked, ms }) => {
      announce(hits, ms);
      return [liked && likeBanner(liked.records[0]), hitList(hits, k)];
    });
  }

  function announce(hits, ms) {
    fill(count, hits.length > 0 && t("found", { n: hits.length, ms }));
    map?.pin(hits.map((hit) => hit.id));
  }

  function hitList(hits, k) {
    if (!hits.length) return empty("search", t("noHits"), t("noHitsHint"));
    const onFilter = (field, value) => filter.add(field, "$eq", value);
    const items = hits.map((hit) => recordItem(collection.name, hit, { onFilter }));
    if (k > PAGE)
      queueMicrotask(() => items[k - 2 * PAGE]?.querySelector("a").focus({ preventScroll: true }));
    const hasMore = hits.length === k && k < MOST_HITS;
    const isUnsure = hits.every((hit) => hit.confidence != null && hit.confidence < SURE);
    return [
      isUnsure && h("p.note.unsure", {}, t("noCloseMatch")),
      h("ol.card.hits", {}, items),
      hasMore && h("button.more", { onclick: () => run(k + 2 * PAGE) }, t("more")),
    ];
  }

  function likeBanner(record) {
    const clear = { onclick: () => enter(""), "aria-label": t("remove", { what: t("like") }) };
    const text = cut(record?.text || like, 160);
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
    like = null;
    run();
  }

  function enter(text) {
    box.value = text;
    box.focus();
    typed();
  }

  const box = h("input", {
    type: "search",
    value: params.get("q"),
    placeholder: t("ask"),
    "aria-label": t("search"),
    autocomplete: "off",
    "data-first": !like,
  });
  const filter = filters(conditions, () => mapOf(collection), run);
  const rankings = choices(
    t("ranking"),
    RANKINGS.map((each) => [each, t(each), t(`${each}Hint`)]),
    rank,
    (chosen) => {
      rank = chosen;
      run();
    },
  );
  const picker = select(
    collections.map((each) => each.name),
    collection.name,
    {
      "aria-label": t("collection"),
      onchange: () => (location.hash = href("search", { c: picker.value, q: box.value, rank })),
    },
  );
  run();
  return [
    h("div.query", { role: "search" }, icon("search"), onTyping(box, 120, typed), picker),
    h("div.row.toolbar", {}, rankings, filter.button, count, copyButton()),
    filter.panel,
    h(map ? "div.beside" : "div", {}, results.element, map?.element),
  ];
}
