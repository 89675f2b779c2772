// What a job on lists found: a summary, the first rows, and the files to download.

import { h } from "../dom.js";
import { t } from "../words.js";
import { isSure } from "./hits.js";
import { downloadButton } from "./report.js";

const MOST_IN_GROUP = 6;
const MOST_LABELS = 12;

const percent = (share) => `${Math.floor(100 * share + 1e-9)}%`;
const text = (content) => h("div.clamped", {}, content);
const withId = (id, content) => [text(content), h("code", {}, id)];
const nothing = (phrase) => h("span.hint", {}, t(phrase));

function confidence(row) {
  if (row.confidence == null) return null;
  const share = percent(row.confidence);
  return isSure(row) ? share : h("mark", {}, `${share} · ${t("unsureRow")}`);
}

/** `counts` are by their phrase. */
function tally(counts) {
  const item = ([phrase, count]) => h("div", {}, h("dt", {}, t(phrase)), h("dd", {}, count.toLocaleString("en")));
  return h("dl.list-tally", {}, Object.entries(counts).map(item));
}

/** `columns` are functions of a row, by their heading's phrase. */
function firstRows({ rows, counts }, columns) {
  const cells = Object.entries({ listRow: (row) => withId(row.id, row.text), ...columns });
  const line = (row) => h("tr", {}, cells.map(([phrase, cell]) => h("td", { "data-name": t(phrase) }, cell(row))));
  return [
    h(
      "table.list-rows",
      {},
      h("thead", {}, h("tr", {}, cells.map(([phrase]) => h("th", { scope: "col" }, t(phrase))))),
      h("tbody", {}, rows.map(line)),
    ),
    rows.length < counts.rows && h("p.hint", {}, t("firstOfRows", { n: rows.length, total: counts.rows })),
  ];
}

const group = (title, note, lines) =>
  h("li", {}, h("div.row.heading", {}, h("h3", {}, title), h("span.hint", {}, note)), lines);

function match(result) {
  const { sure, unsure, empty } = result.counts;
  const partner = (row) => (row.match_id == null ? nothing("noPartner") : withId(row.match_id, row.match_text));
  return [
    tally({ sureMatches: sure, unsureRows: unsure, noPartner: empty }),
    firstRows(result, { bestPartner: partner, confidence }),
  ];
}

function classify(result) {
  const { counts, labels, accuracy, tested, confusions } = result;
  const size = ({ label, size }) => h("span.tag", {}, label, " ", h("b", {}, size.toLocaleString("en")));
  const confusion = (each) => h("li", {}, t("takenFor", { ...each, example: each.example.slice(0, 80) }));
  return [
    tally({ sureLabels: counts.sure, unsureRows: counts.unsure, noLabel: counts.empty }),
    h("div.row", {}, labels.slice(0, MOST_LABELS).map(size), labels.length > MOST_LABELS && "…"),
    h("p", {}, accuracy == null ? t("noAccuracy") : t("accuracy", { n: tested, share: percent(accuracy) })),
    confusions.length > 0 && h("ul.hint", {}, confusions.slice(0, 3).map(confusion)),
    firstRows(result, { givenLabel: (row) => row.label ?? nothing("noLabel"), confidence }),
  ];
}

function cluster({ counts, clusters }) {
  const item = ({ cluster, size, keywords, typical }) =>
    group(`${cluster}. ${keywords.join(" · ")}`, t("rowCount", { n: size }), typical.map(text));
  return [
    tally({ listRows: counts.rows, listGroups: clusters.length, ...(counts.empty && { ungrouped: counts.empty }) }),
    h("ol.list-groups", {}, clusters.map(item)),
  ];
}

function dedupe({ counts, groups }) {
  const repeat = (row) => h("div.repeat", {}, h("code", {}, row.id), text(row.text));
  const item = ([first, ...repeats]) =>
    group(text(first.text), t("keptRow", first), [
      repeats.slice(0, MOST_IN_GROUP).map(repeat),
      repeats.length > MOST_IN_GROUP && h("p.hint", {}, t("moreRepeats", { n: repeats.length - MOST_IN_GROUP })),
    ]);
  return [
    tally({ listRows: counts.rows, listRepeats: counts.rows - counts.kept, listKept: counts.kept }),
    h(
      "p.hint",
      {},
      t(groups.length ? "checkGroups" : "noRepeats"),
      " ",
      groups.length < counts.groups && t("firstOfGroups", { n: groups.length, total: counts.groups }),
    ),
    h("ol.list-groups", {}, groups.map(item)),
  ];
}

/** `file` and `other` are the names of the job's lists. */
export function listResult(result, { job, file, other }) {
  const offers = [
    [result.kept_csv, "downloadKept", "unique.csv"],
    [result.csv, result.kept_csv ? "downloadMarked" : "downloadCsv", `${job}.csv`],
    [result.report, "downloadMap", "map.html"],
  ].filter(([content]) => content);
  const button = ([content, phrase, ending], place) =>
    downloadButton(t(phrase), content, file, ending, place ? "button" : "button.primary");
  const title = t(`${job}Result`, { file, other });
  return h(
    "section.card.list-result",
    { "aria-label": title },
    h("div.row.heading", {}, h("h2", {}, title), h("div.row", {}, offers.map(button))),
    { match, classify, cluster, dedupe }[job](result),
  );
}
