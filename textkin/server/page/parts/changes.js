// What an upload would change, or has changed, and what it skipped.

import { h, icon } from "../dom.js";
import { t } from "../words.js";

const KINDS = { added: "toAdd", replaced: "toChange", removed: "toRemove", unchanged: "toStay" };

function listed(summary, count, examples) {
  if (!examples.length) return h("p", {}, summary);
  const items = [...examples, ...(count > examples.length ? ["…"] : [])];
  return h(
    "details",
    {},
    h("summary", {}, summary),
    h(
      "ul",
      {},
      items.map((text) => h("li", { dir: "auto" }, text)),
    ),
  );
}

/** `accounts` are of what was not sent, and of what the job passed over. */
export function skippedList(...accounts) {
  const kinds = accounts.flatMap(Object.entries);
  const hasTables = kinds.some(([kind]) => kind.startsWith("tables"));
  const line = ([kind, { count, examples, label = kind }]) =>
    listed(t("skipped", { n: count, kind: label }), count, examples);
  return kinds.length > 0 && h("div.skipped", {}, kinds.map(line), hasTables && h("p", {}, t("tablesAlone")));
}

export function tally(net) {
  const tile = ([kind, phrase]) =>
    h(
      `li.${kind}`,
      { "data-none": !net[kind] },
      h("strong", {}, net[kind].toLocaleString("en")),
      " ",
      t(phrase),
    );
  return h("ul.tally", {}, Object.entries(KINDS).map(tile));
}

export function foreseen({ net, skipped }, unsent) {
  const examples = Object.entries(KINDS)
    .filter(([kind]) => net.examples[kind]?.length)
    .map(([kind, phrase]) => {
      const shown = listed(t(`${phrase}List`), net[kind], net.examples[kind]);
      shown.open = kind === "removed";
      return shown;
    });
  return [examples, skippedList(unsent, skipped)];
}

export function outcome({ net, skipped, unknown }, { label, unsent }) {
  const unknowns = unknown > 0 && ` ${t("unknownRecords", { n: unknown })}`;
  return [
    h("p.success", {}, icon("done"), h("span", {}, t("indexed", { ...net, name: label }), unknowns)),
    skippedList(unsent, skipped),
  ];
}
