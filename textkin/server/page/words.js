// The page's language.

import { language } from "./memory.js";
import { PHRASES } from "./phrases.js";

export const isChinese = () => (language.get() ?? navigator.language).startsWith("zh");

/** "a|b" is singular and plural, by the value `n`. */
export function t(name, values = {}) {
  const forms = PHRASES[name][Number(isChinese())].split("|");
  return forms
    .at(values.n === 1 ? 0 : -1)
    .replace(/\{(\w+)\}/g, (_, key) => values[key].toLocaleString("en"));
}
