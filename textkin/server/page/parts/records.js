// A collection's records, a page at a time or those that match some words.

import { call } from "../api.js";
import { h, icon } from "../dom.js";
import { t } from "../words.js";
import { confirmed } from "./controls.js";
import { cut, recordItem } from "./record.js";
import { empty, region } from "./states.js";

const PAGE = 20;

/** `state` holds the words to find as `q`, and as `after` the id after which each page so far begins. */
export function recordsCard({ collection, mayWrite, recount, state, remember }) {
  const { name } = collection;
  const list = region();
  const starts = [];

  function item(record) {
    const title = t("deleteRecord", { id: cut(record.id, 48) });
    const onclick = async () => {
      if (!(await confirmed(title, t("forGood"), t("delete")))) return;
      await call("DELETE", ["collections", name, "records"], { body: { ids: [record.id] } });
      await Promise.all([load(), recount()]);
    };
    const action = mayWrite && h("button.quiet", { onclick, title, "aria-label": title }, icon("trash"));
    return recordItem(name, record, { action });
  }

  function draw({ records }) {
    if (!records.length) return empty("collections", t("noRecords"));
    const page = records.slice(0, PAGE);
    const turn = (phrase, possible, move) => {
      const onclick = () => {
        move();
        card.focus();
        card.scrollIntoView();
        load();
      };
      return h("button", { disabled: !possible, onclick }, t(phrase));
    };
    return [
      h("ul", {}, page.map(item)),
      h(
        "div.row.pages",
        {},
        turn("previous", starts.length, () => starts.pop()),
        h("span.hint", {}, starts.length + 1),
        turn("next", records.length > PAGE, () => starts.push(page.at(-1).id)),
      ),
    ];
  }

  async function fetchPage(signal) {
    const query = { after: starts.at(-1) ?? "", limit: PAGE + 1 };
    const answer = await call("GET", ["collections", name, "records"], { query, signal });
    if (answer.records.length || !starts.length) return answer;
    starts.pop();
    return fetchPage(signal);
  }

  const load = () => list.load(fetchPage, draw);
  const card = h("section.card.records", { tabindex: -1, "aria-label": t("recordsTab") }, list.element);
  load();
  return card;
}
