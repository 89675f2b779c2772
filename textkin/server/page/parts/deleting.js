// Asking before something is deleted, by what the server holds now and not by what the page last showed.

import { call } from "../api.js";
import { h } from "../dom.js";
import { t } from "../words.js";
import { confirmed } from "./controls.js";
import { cut } from "./record.js";

const EXAMPLES = 3;

const quoted = (texts, most) =>
  h(
    "span.quoted",
    {},
    texts.map((text) => h("span", { dir: "auto" }, cut(text, most))),
  );

/** Asks again if the collection has grown behind the question, as it does during an upload. */
export async function askToDrop(name) {
  const count = async () => (await call("GET", ["collections", name])).records;
  for (let [agreed, n] = [-1, await count()]; n > agreed; [agreed, n] = [n, await count()]) {
    const { records } = await call("GET", ["collections", name, "records"], { query: { limit: EXAMPLES } });
    const texts = records.map(({ id, text }) => text || id);
    const warning = [t("recordsGo", { n }), " ", t("forGood"), n > 0 && quoted(texts, 60)];
    if (!(await confirmed(t("deleteCollection", { name }), warning, t("delete")))) return false;
  }
  return true;
}
