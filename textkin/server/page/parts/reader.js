// A record in full, opened at a hit's passage. A long one is fetched a part at a time.

import { call } from "../api.js";
import { fill, h, icon } from "../dom.js";
import { t } from "../words.js";
import { metadataParts } from "./metadata.js";
import { citation, cut, marker, shownRange } from "./passage.js";
import { sourceName } from "./sources.js";
import { failure, region } from "./states.js";

const REACH = 12_000;

/** The text, with its headings set apart, its pages numbered and the passage tinted. */
function drawPart({ text, start, headings, pages }, [from, to], matches) {
  const marked = marker(text, start, matches);
  function runs(low, high) {
    const [first, last] = [from, to].map((at) => Math.min(Math.max(at, low), high));
    const passage = first < last && h("span.passage", {}, marked(first, last));
    return [marked(low, first), passage, marked(last, high)];
  }
  const lines = text.replace(/\n$/, "").split("\n");
  let next = start;
  return lines.map((line) => {
    const [low, high] = [next, next + [...line].length];
    next = high + 1;
    const startsHere = (each) => low <= each.start && each.start <= high;
    const [page, heading] = [pages.findLast(startsHere), headings.find(startsHere)];
    const hashes = heading ? line.match(/^(#+ +)?/)[0].length : 0;
    return [
      page && h("p.page-break", {}, t("onPage", { page: page.number })),
      h(heading ? `h${Math.min(heading.level + 2, 5)}` : "p", { dir: "auto" }, runs(low + hashes, high)),
    ];
  });
}

function drawRecord(first, fetchPart, draw, scroller) {
  /** A button that gives way to the part before or after `edge`. */
  function further(edge, isEarlier) {
    if (edge === (isEarlier ? 0 : first.characters)) return null;
    async function onclick() {
      button.disabled = true;
      try {
        const part = await (isEarlier ? fetchPart(edge - REACH, edge) : fetchPart(edge, edge + REACH));
        const [height, top] = [scroller.scrollHeight, scroller.scrollTop];
        const next = part.start < part.end && further(isEarlier ? part.start : part.end, isEarlier);
        fill(place, isEarlier ? [next, draw(part)] : [draw(part), next]);
        if (isEarlier) scroller.scrollTop = top + scroller.scrollHeight - height;
      } catch (error) {
        fill(place, failure(error, onclick));
      }
      scroller.focus({ preventScroll: true });
    }
    const button = h("button.more", { onclick }, t(isEarlier ? "readEarlier" : "readOn"));
    const place = h("div", {}, button);
    return place;
  }

  const { answers, notes, tags } = metadataParts(first.metadata, {
    answerFields: first.answer_fields,
    isWhole: true,
  });
  const wordings = first.variants.map((text) => h("li", { dir: "auto" }, text));
  return [
    h("div.document", {}, further(first.start, true), draw(first), further(first.end, false)),
    answers,
    wordings.length > 0 && h("div.note", {}, h("span.name", {}, t("variant")), h("ul", {}, wordings)),
    notes,
    tags.length > 0 && h("div.row.tags", {}, tags),
  ];
}

/** It takes a step in the history, so that Back closes it and leaves the search as it is. */
function showAsStep(dialog) {
  const listening = new AbortController();
  addEventListener("popstate", () => dialog.close(), listening);
  dialog.addEventListener("close", () => {
    listening.abort();
    dialog.remove();
    if (history.state?.isReading) history.back();
  });
  dialog.addEventListener("pointerdown", (event) => event.target === dialog && dialog.close());
  history.pushState({ ...history.state, isReading: true }, "");
  document.body.append(dialog);
  dialog.showModal();
}

/** `record` may be a hit. */
export function openReader(collection, record) {
  const range = record.passage ? shownRange(record) : [0, 0];
  const body = region(h("div.reader-body", { tabindex: 0, autofocus: true }));
  const [title, place] = [h("h2"), h("p.hint", {}, citation(record))];
  const fetchPart = (start, end, signal) =>
    call("GET", ["collections", collection, "text"], {
      query: { id: record.id, start: Math.max(start, 0), end },
      signal,
    });
  const close = { onclick: () => dialog.close(), "aria-label": t("closeReader") };
  const dialog = h(
    "dialog.reader",
    { "aria-label": record.id },
    h("div.caption", {}, h("div", {}, title, place), h("button.quiet", close, icon("close"))),
    body.element,
  );
  showAsStep(dialog);
  body.load(
    (signal) => fetchPart(range[0] - REACH, range[1] + REACH, signal),
    (first) => {
      const [id, ...names] = [record.id, ...first.sources].map((name) => sourceName({ name }));
      const source = names.length > 0 && t("fromSource", { name: names.join(", ") });
      // A row's id is often a hash, which makes a poor title.
      const [name, ...facts] = [first.title, source, id].filter(Boolean);
      fill(title, cut(name, 120));
      fill(place, [citation(record), ...facts.map((fact) => cut(fact, 120))].filter(Boolean).join(" · "));
      const tinted = range[1] - range[0] < first.characters ? range : [0, 0];
      queueMicrotask(() => dialog.querySelector(".passage")?.scrollIntoView({ block: "start" }));
      return drawRecord(first, fetchPart, (part) => drawPart(part, tinted, record.matches), body.element);
    },
  );
}
