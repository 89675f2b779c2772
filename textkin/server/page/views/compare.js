// Heat maps of typed sentences, and the report on a file of pairs.

import { note } from "../address.js";
import { call } from "../api.js";
import { fill, h } from "../dom.js";
import { choices } from "../parts/controls.js";
import { draft } from "../parts/draft.js";
import { aboutEncoder, heatmap, legend, pairsOf } from "../parts/heatmap.js";
import { report } from "../parts/report.js";
import { empty, region } from "../parts/states.js";
import { uploader } from "../parts/upload.js";
import { t } from "../words.js";

const MOST_SENTENCES = 10;
const MEASURES = ["cosine", "euclidean"];
const COLUMNS = [
  ["text_field", "firstColumn"],
  ["text_field", "secondColumn"],
  ["label_field", "labelColumn"],
];

export function compare({ params, service }) {
  const [maps, ticked] = [region(h("div.heatmaps")), h("span")];
  const linked = service.encoders.filter((each) => params.getAll("e").includes(each));
  // Unless it is the default, bert is left for the person to choose: it is another download.
  let encoders = linked.length ? linked : service.encoders.filter((each, place) => !["bert", "granite-fast"].includes(each) || !place);
  let measure = MEASURES.find((each) => each === params.get("m")) ?? "cosine";

  const remember = () => note("compare", { ...state(), e: encoders, m: measure });

  function run() {
    remember();
    fill(ticked, encoders.length ? t("tickedEncoders", { names: encoders.join(", ") }) : t("tickEncoder"));
    const lines = box.value
      .split("\n")
      .map((line) => line.trim())
      .filter(Boolean);
    const sentences = lines.slice(0, MOST_SENTENCES);
    if (sentences.length < 2) return maps.show(empty("compare", t("needTwo")));
    if (!encoders.length) return maps.show(empty("compare", t("needEncoder")));
    const pairs = pairsOf(sentences.length).map((pair) => pair.map((place) => sentences[place]));
    maps.load(
      (signal) => call("POST", ["compare"], { body: { pairs, encoders }, signal }),
      ({ results }) => [
        h(
          "ol.sentences",
          {},
          sentences.map((sentence) => h("li", { title: sentence }, sentence)),
        ),
        lines.length > MOST_SENTENCES && h("p.hint", {}, t("firstSentences", { n: MOST_SENTENCES })),
        legend(measure, results),
        h(
          "div.grid",
          { "--count": sentences.length },
          results.map((result) => heatmap(sentences, result, measure)),
        ),
      ],
    );
  }

  const attributes = { rows: 6, "aria-label": t("sentences") };
  const { box, state, link } = draft({ params, name: "s", sample: "sampleSentences", attributes, remember, run });
  const encoderChoice = choices(
    t("encoders"),
    service.encoders.map((each) => [each, each, aboutEncoder(each)]),
    encoders,
    (chosen) => {
      encoders = chosen;
      run();
    },
  );
  const measureChoice = choices(
    t("measure"),
    MEASURES.map((each) => [each, t(each), t(`${each}Hint`)]),
    measure,
    (chosen) => {
      measure = chosen;
      run();
    },
  );
  run();
  return [
    h("h1", {}, t("compareTitle")),
    h("p.lead", {}, t("compareHint")),
    box,
    h("div.row.toolbar", {}, measureChoice, encoderChoice, link),
    maps.element,
    h("h2.section", {}, t("pairsTitle")),
    h("p.lead", {}, t("pairsHint"), " ", ticked),
    uploader({
      name: "dropPairs",
      service,
      columns: COLUMNS,
      action: "makeReport",
      target() {
        // Given none, the server would take its usual ones.
        if (!encoders.length) throw new Error(t("tickEncoder"));
        return { path: ["compare"], query: encoders.map((each) => ["encoder", each]) };
      },
      onDone: (result, file) => report(t("report", { n: result.pairs }), result.report, file.name),
    }),
  ];
}
