// A text's keywords and summary, and its words under each segmenter.

import { note } from "../address.js";
import { call } from "../api.js";
import { h } from "../dom.js";
import { choices } from "../parts/controls.js";
import { draft } from "../parts/draft.js";
import { empty, region } from "../parts/states.js";
import { t } from "../words.js";

const SEGMENTED = 400;
const MATCHERS = ["fmm", "bmm", "bimm"];
const LENGTHS = ["1", "2", "3", "5"];
const USUAL_LENGTH = "3";

function keywordList({ keywords }) {
  if (!keywords.length) return h("p.hint", {}, t("noKeywords"));
  const most = Math.max(...keywords.map((each) => each.weight)) || 1;
  const item = ({ term, weight }) =>
    h("li", { "--share": weight / most }, h("span", {}, term), h("i"), h("small", {}, weight.toFixed(2)));
  return h("ol.keywords", {}, keywords.map(item));
}

/** Each word with its place in the text. Spaces are not counted, since segmenters differ in keeping them. */
function placed(words) {
  let end = 0;
  return words
    .filter((word) => word.trim())
    .map((word) => ({ word, place: `${end}-${(end += word.replace(/\s/g, "").length)}` }));
}

function sideBySide(methods, answers, isCut) {
  const cuts = answers.map(({ words }) => placed(words));
  const places = cuts.map((words) => new Set(words.map((each) => each.place)));
  const isAgreed = ({ place }) => places.every((each) => each.has(place));
  const column = (words, number) =>
    h(
      "section",
      { "aria-label": methods[number] },
      h(
        "h3",
        {},
        methods[number],
        h("small", {}, `${t(methods[number])} · ${t("wordCount", { n: words.length })}`),
      ),
      h(
        "p.words",
        {},
        words.map((each) => h(isAgreed(each) ? "span" : "mark", {}, each.word)),
      ),
    );
  return [
    h(
      "p.hint",
      {},
      t(cuts.flat().every(isAgreed) ? "agreed" : "disputed"),
      " ",
      isCut && t("firstCharacters", { n: SEGMENTED }),
    ),
    h("div.cuts", {}, cuts.map(column)),
  ];
}

export function analyse({ params, service }) {
  const [keywords, summary, words] = [region(), region(), region()];
  const ask = (route, body, signal) => call("POST", [route], { body, signal });
  let sentences = LENGTHS.find((each) => each === params.get("n")) ?? USUAL_LENGTH;
  const remember = () => note("analyse", { ...state(), n: sentences !== USUAL_LENGTH && sentences });

  function summarise() {
    summary.load(
      (signal) => ask("summarize", { text: box.value, sentences: Number(sentences) }, signal),
      (answer) => h("p.summary", {}, answer.summary),
    );
  }

  function run() {
    const text = box.value;
    remember();
    findings.hidden = !text.trim();
    blank.hidden = !findings.hidden;
    if (findings.hidden) return;
    const opening = [...text.trim().slice(0, 2 * SEGMENTED)].slice(0, SEGMENTED).join("");
    keywords.load((signal) => ask("keywords", { text, k: 6 }, signal), keywordList);
    summarise();
    words.load(
      (signal) =>
        Promise.all(
          service.segmenters.map((method) =>
            ask("segment", { text: opening, method, keep_latin: MATCHERS.includes(method) }, signal),
          ),
        ),
      (answers) => sideBySide(service.segmenters, answers, opening !== text.trim()),
    );
  }

  const card = (name, content, control) =>
    h(
      `section.card.${name}-card`,
      { "aria-label": t(name) },
      h("div.row.heading", {}, h("h2", {}, t(name)), control),
      content.element,
    );
  const length = choices(
    t("sentences"),
    LENGTHS.map((each) => [each]),
    sentences,
    (chosen) => {
      sentences = chosen;
      remember();
      summarise();
    },
  );
  const attributes = { rows: 4, "aria-label": t("text") };
  const { box, state, link } = draft({ params, name: "text", sample: "sampleText", attributes, remember, run });
  const blank = empty("analyse", t("needText"));
  const findings = h(
    "div.findings",
    {},
    card("keywords", keywords),
    card("summary", summary, h("div.inline", {}, t("sentences"), length)),
    card("segmenters", words),
  );
  run();
  return [
    h("h1", {}, t("analyseTitle")),
    h("p.lead", {}, t("analyseHint")),
    box,
    h("div.row.sharing", {}, link),
    blank,
    findings,
  ];
}
