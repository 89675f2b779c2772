// The files and folders that a collection's records came from.

import { call } from "../api.js";
import { fill, h, icon } from "../dom.js";
import { isChinese, t } from "../words.js";
import { confirmed } from "./controls.js";
import { empty, failure, region } from "./states.js";

export const sourceName = ({ name }) => name.replace(/^upload:/, "");

export const when = (time) =>
  new Date(time).toLocaleString(isChinese() ? "zh-Hans" : "en-GB", {
    dateStyle: "medium",
    timeStyle: "short",
  });

/** `onChange(name)` refreshes the view and shows that collection. */
export function sourcesCard({ collection, mayWrite, onChange }) {
  const path = ["collections", collection.name, "sources"];
  const [list, trouble] = [region(), h("div")];

  async function remove(source) {
    try {
      const query = { source: source.name };
      // Its last run's count includes records that were deleted since, or that another source gives too.
      const { records: n } = await call("GET", [...path, "size"], { query });
      const warning = n ? `${t("sourceRecordsGo", { n })} ${t("forGood")}` : t("noSourceRecordsGo");
      if (!(await confirmed(t("removeSource", { name: sourceName(source) }), warning, t("removeIt")))) return;
      await call("DELETE", path, { body: query });
      await onChange(collection.name);
      document.querySelector(".sources")?.focus({ preventScroll: true });
    } catch (error) {
      fill(trouble, failure(error)).scrollIntoView({ block: "center" });
    }
  }

  /** The sheets of a workbook that were named one by one are removed together. */
  function item(parts) {
    const [source] = parts;
    const title = t("removeSource", { name: sourceName(source) });
    const facts = [
      t(`${source.kind}Source`),
      ...parts.map(({ options }) => options.sheet),
      t("recordCount", { n: parts.reduce((sum, { records }) => sum + records, 0) }),
      when(
        parts
          .map((each) => each.last_run)
          .sort()
          .at(-1),
      ),
      !source.name.startsWith("upload:") && t("onServer"),
    ];
    return h(
      "li",
      {},
      h("div", {}, h("strong", {}, sourceName(source)), h("p.hint", {}, facts.filter(Boolean).join(" · "))),
      mayWrite &&
        h("button.quiet", { onclick: () => remove(source), title, "aria-label": title }, icon("trash")),
    );
  }

  function draw({ sources }) {
    if (!sources.length) return empty("upload", t("noSources"), t("noSourcesHint"));
    return h("ul", {}, [...Map.groupBy(sources, ({ name }) => name).values()].map(item));
  }

  list.load((signal) => call("GET", path, { signal }), draw);
  return h("section.card.sources", { tabindex: -1, "aria-label": t("sourcesTab") }, trouble, list.element);
}
