// The queries that got no sure answer, each to be added to an entry, made a new one or dismissed.

import { call } from "../api.js";
import { fill, h, icon } from "../dom.js";
import { t } from "../words.js";
import { DOUBLE_CLICK_MS, choices, onTyping } from "./controls.js";
import { editRecord } from "./editor.js";
import { findRecords, likelyRecords } from "./finding.js";
import { cut } from "./record.js";
import { when } from "./sources.js";
import { empty, region } from "./states.js";

const AT_ONCE = 10;
const LIKELY = 3;

function howOften({ count, queries }) {
  const last = new Date(Math.max(...queries.map((query) => Date.parse(query.last_asked))));
  return `${t("timesAsked", { n: count })} · ${t("lastAsked", { date: when(last) })}`;
}

function groupItem(group, likely, { collection, answerField, recount }) {
  const path = ["collections", collection.name];
  const [entries, trouble] = [region(), h("p.wrong", { role: "alert" })];
  const texts = group.queries.map(({ text }) => text);
  let [chosen, isBusy] = [texts, false];

  const dismiss = (queries) => call("POST", [...path, "unanswered", "dismiss"], { body: { queries } });

  /** Runs what a button does, one at a time, and shows why if it fails. */
  const attempt = (work) => async () => {
    if (isBusy) return;
    isBusy = true;
    fill(trouble);
    await work().catch((error) => fill(trouble, error.message));
    isBusy = false;
  };

  function settle(message, id) {
    const edit = attempt(async () => (await editRecord(collection.name, id)) && recount());
    const outcome = h("p.success", { role: "status", tabindex: -1 }, icon("done"), h("span", {}, message));
    // Its height stays for a moment, or the second half of a double click would land on the next query.
    item.style.minHeight = `${item.offsetHeight}px`;
    item.classList.add("settled");
    setTimeout(() => (item.style.minHeight = ""), DOUBLE_CLICK_MS);
    fill(
      item,
      heading,
      h("div.row", {}, outcome, id && h("button.quiet", { onclick: edit }, t("openEntry"))),
      trouble,
    );
    outcome.focus({ preventScroll: true });
  }

  async function addTo({ id, text }) {
    for (const wording of chosen) await call("POST", [...path, "variants"], { body: { id, text: wording } });
    settle(t("wordingAdded", { text: cut(text || id, 60) }), id);
  }

  async function makeEntry() {
    const entry = await editRecord(collection.name, undefined, chosen);
    if (!entry) return;
    settle(t("recordAdded"), entry.record.id);
    await Promise.all([dismiss(chosen), recount()]);
  }

  async function takeOff() {
    await dismiss(chosen);
    settle(t("queryDismissed"));
  }

  function candidate(record) {
    const [text, answer] = [record.text || record.id, record.metadata[answerField]];
    const label = t("addWordingTo", { text: cut(text, 60) });
    return h(
      "li",
      {},
      h(
        "div",
        { dir: "auto" },
        cut(text, 120),
        typeof answer === "string" && h("p.hint", {}, cut(answer, 120)),
      ),
      h(
        "button",
        { onclick: attempt(() => addTo(record)), "aria-label": label },
        icon("plus"),
        t("addWording"),
      ),
    );
  }

  const draw = (records) =>
    records.length
      ? h("ul.candidates", { "aria-label": t("likelyEntries") }, records.map(candidate))
      : h("p.hint", {}, t("noLikelyEntry"));
  const box = h("input", { placeholder: t("findOtherEntry"), "aria-label": t("findOtherEntry") });
  onTyping(box, 200, () => {
    const words = box.value.trim();
    entries.load((signal) => (words ? findRecords(collection, words, LIKELY, signal) : likely), draw);
  });
  entries.show(draw(likely));

  const options = texts.slice(1).map((text) => [text, cut(text, 80)]);
  const alike = choices(t("askedAlike"), options, texts, (ticked) => (chosen = [texts[0], ...ticked]));
  const heading = h("h3", { dir: "auto" }, cut(texts[0], 300));
  const item = h(
    "li.asked",
    {},
    h("div", {}, heading, h("p.hint", {}, howOften(group))),
    options.length > 0 && h("div.row", {}, h("span.hint", {}, t("askedAlike")), alike),
    entries.element,
    h(
      "div.row.finder",
      {},
      box,
      collection.encoder && h("button", { onclick: attempt(makeEntry) }, t("asNewEntry")),
      h("button.quiet", { onclick: attempt(takeOff) }, t("dismissQuery")),
    ),
    trouble,
  );
  return item;
}

const howToKeep = () =>
  empty("search", t("unansweredOff"), t("unansweredOffHint"), h("code.option", {}, "--keep-unanswered 1000"));

export function unansweredCard({ collection, recount }) {
  const card = region(h("section.card.unanswered", { "aria-label": t("unansweredTab") }));
  const path = ["collections", collection.name];

  /** The first of these groups with their likely entries, and a button for the rest. */
  function listed(groups, answerField) {
    const [part, shown, rest] = [region(), groups.slice(0, AT_ONCE), groups.slice(AT_ONCE)];
    const firsts = shown.map(({ queries }) => queries[0].text);
    const item = (likely, place) => groupItem(shown[place], likely, { collection, answerField, recount });
    const onclick = ({ currentTarget }) => {
      const next = listed(rest, answerField);
      currentTarget.replaceWith(next);
      Object.assign(next, { tabIndex: -1 }).focus({ preventScroll: true });
    };
    part.load(
      (signal) => likelyRecords(collection, firsts, LIKELY, signal),
      (found) => [h("ul", {}, found.map(item)), rest.length > 0 && h("button.more", { onclick }, t("more"))],
    );
    return part.element;
  }

  card.load(
    (signal) =>
      Promise.all(["unanswered", "entry"].map((route) => call("GET", [...path, route], { signal }))),
    ([{ groups, keep_unanswered: kept }, form]) => {
      if (!groups.length)
        return kept ? empty("done", t("unansweredNone"), t("unansweredNoneHint")) : howToKeep();
      return [h("p.hint", {}, t("unansweredHint")), listed(groups, form.answer_field), !kept && howToKeep()];
    },
  );
  return card.element;
}
