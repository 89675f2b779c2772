// The collections: adding a file, and one collection's map and records.

import { href, note } from "../address.js";
import { call, forgetMaps, listCollections } from "../api.js";
import { fill, h, icon } from "../dom.js";
import { adding } from "../parts/adding.js";
import { confirmed } from "../parts/controls.js";
import { mapCard } from "../parts/map.js";
import { cut, recordItem } from "../parts/record.js";
import { sourcesCard } from "../parts/sources.js";
import { empty, failure, region } from "../parts/states.js";
import { t } from "../words.js";

const PAGE = 20;

const facts = ({ records, encoder }) => [
  t("recordCount", { n: records }),
  encoder?.split(/[:,]/)[0] ?? t("ownVectors"),
];

/** `starts` holds the id after which each page so far begins, and is changed in place. */
function recordList({ name }, starts, onDelete) {
  const list = region();

  function item(record) {
    const title = t("deleteRecord", { id: cut(record.id, 48) });
    const onclick = () => onDelete(title, t("forGood"), [name, "records"], { ids: [record.id] });
    const action = onDelete && h("button.quiet", { onclick, title, "aria-label": title }, icon("trash"));
    return recordItem(name, record, { action });
  }

  function draw({ records }) {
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
        turn("previous", starts.length > 1, () => starts.pop()),
        h("span.hint", {}, starts.length),
        turn("next", records.length > PAGE, () => starts.push(page.at(-1).id)),
      ),
    ];
  }

  async function fetchPage(signal) {
    const answer = await call("GET", ["collections", name, "records"], {
      query: { after: starts.at(-1), limit: PAGE + 1 },
      signal,
    });
    if (answer.records.length || starts.length === 1) return answer;
    starts.pop();
    return fetchPage(signal);
  }

  const load = () => list.load(fetchPage, draw);
  const card = h(
    "section.card.records",
    { tabindex: -1, "aria-label": t("records") },
    h("h2", {}, t("records")),
    list.element,
  );
  load();
  return card;
}

export function collections({ params, service, collections: all }) {
  const mayWrite = service.access === "write";
  const [list, detail, trouble] = [h("ul.shelf"), h("div.detail", { tabindex: -1 }), h("div.outcome")];
  const intake = h("div", {}, h("p.hint", {}, t("readOnly")));
  let [shown, starts] = [null, [""]];

  async function refresh(name) {
    forgetMaps();
    all = await listCollections();
    if (detail.isConnected) draw(name);
  }

  /** `path` is fixed before the question, since an upload that ends meanwhile shows another collection. */
  async function remove(question, warning, path, body) {
    if (!(await confirmed(question, warning, t("delete")))) return;
    try {
      await call("DELETE", ["collections", ...path], { body });
      await refresh(shown.name);
      detail.focus({ preventScroll: true });
    } catch (error) {
      fill(trouble, failure(error)).scrollIntoView({ block: "center" });
    }
  }

  function drop() {
    const warning = `${t("recordsGo", { n: shown.records })} ${t("forGood")}`;
    remove(t("deleteCollection", shown), warning, [shown.name]);
  }

  function draw(name) {
    const before = shown?.name;
    shown = all.find((each) => each.name === name) ?? all[0];
    if (shown?.name !== before) starts = [""];
    // Keeps the scroll position while the same collection loads again.
    detail.style.minHeight = shown?.name === before ? `${scrollY && scrollY + innerHeight}px` : "";
    note("collections", { c: shown?.name });
    const entry = (each) => {
      // Drawn in place, so that an upload keeps its progress bar.
      const onclick = (event) => {
        if (event.ctrlKey || event.metaKey || event.shiftKey) return;
        event.preventDefault();
        draw(each.name);
        list.querySelector("[aria-current=true]").focus();
      };
      const link = { href: href("collections", { c: each.name }), onclick, "aria-current": each === shown };
      return h("li", {}, h("a", link, h("strong", {}, each.name), h("small", {}, facts(each).join(" · "))));
    };
    fill(list, all.map(entry));
    fill(trouble);
    if (mayWrite) fill(intake, adding({ service, collection: shown, onChange: refresh }));
    if (!shown)
      return fill(
        detail,
        h("div.card", {}, empty("collections", t("noCollections"), t("noCollectionsHint"))),
      );
    const about = [...facts(shown), shown.dim && t("dimensions", { n: shown.dim })]
      .filter(Boolean)
      .join(" · ");
    const size = matchMedia("(min-width: 40rem)").matches ? [760, 400] : [340, 360];
    fill(
      detail,
      h(
        "div.row.title",
        {},
        h("div", {}, h("h2", {}, shown.name), h("p.hint", { title: shown.encoder }, about)),
        h("a.button.last", { href: href("search", { c: shown.name }) }, icon("search"), t("search")),
        mayWrite &&
          h(
            "button",
            { onclick: drop, "aria-label": t("deleteCollection", shown) },
            icon("trash"),
            t("delete"),
          ),
      ),
      trouble,
      shown.records
        ? [mapCard(shown, size).element, recordList(shown, starts, mayWrite && remove)]
        : h("div.card", {}, empty("collections", t("noRecords"))),
      sourcesCard({ collection: shown, mayWrite, onChange: refresh }),
    );
  }

  draw(params.get("c"));
  return [
    h("h1.unseen", {}, t("collections")),
    h(
      "div.library",
      {},
      h("aside", {}, list, intake),
      detail,
    ),
  ];
}
