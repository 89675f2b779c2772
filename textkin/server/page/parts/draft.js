// A view's box of text. The text lives in the address or, if it is too long for a link, in the tab.

import { h } from "../dom.js";
import { kept } from "../memory.js";
import { t } from "../words.js";
import { onTyping } from "./controls.js";
import { linkButton } from "./copying.js";

const LONGEST_LINKED = 20_000;
const longTexts = {};

/**
 * `name` is the text's in the address, and `sample` the phrase that stands in for it.
 * `remember` notes the view's state, of which `state()` is the text's part; `run` follows a pause in typing.
 */
export function draft({ params, name, sample, attributes, remember, run }) {
  const long = (longTexts[name] ??= kept("sessionStorage", `draft ${name}`));
  // The length tells this tab's text from that of an address which was copied out of another.
  const isLost = params.has("long") && params.get("long") !== String(long.get()?.length);
  const text = params.has("long") ? !isLost && long.get() : (params.get(name) ?? t(sample));
  // A click on another view or language takes the focus first, perhaps before the pause is over.
  const box = h("textarea", { ...attributes, placeholder: isLost && t("textLost"), onchange: remember }, text);
  const isLong = () => box.value.length > LONGEST_LINKED;

  function state() {
    if (!isLong()) return { [name]: box.value !== t(sample) && box.value };
    long.set(box.value);
    return { long: box.value.length };
  }

  return { box: onTyping(box, 300, run), state, link: linkButton(() => isLong() && "tooLongForLink") };
}
