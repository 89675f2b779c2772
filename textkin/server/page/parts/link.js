// The button that copies the view's address.

import { fill, h, icon } from "../dom.js";
import { t } from "../words.js";

/** `objection()` may give a phrase that says why no link would do. */
export function copyButton(objection = () => null) {
  let timer;
  const say = (picture, phrase) => fill(button, icon(picture), t(phrase));
  const copy = async () => {
    try {
      await navigator.clipboard.writeText(location.href);
    } catch {
      return "copyByHand";
    }
  };
  async function onclick() {
    const trouble = objection() || (await copy());
    say(trouble ? "alert" : "done", trouble || "copied");
    clearTimeout(timer);
    timer = setTimeout(say, trouble ? 5000 : 2000, "link", "copyLink");
  }
  const button = h("button.quiet.last", { onclick, "aria-live": "polite" });
  return say("link", "copyLink");
}
