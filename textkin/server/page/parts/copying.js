// Buttons that copy a text or the view's address.

import { fill, h, icon } from "../dom.js";
import { t } from "../words.js";

/** A page served over plain HTTP, as in an office's network, has no `navigator.clipboard`. */
async function copy(text, button) {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    const box = h("textarea.unseen", { readonly: true }, text);
    button.after(box);
    box.select();
    const isCopied = document.execCommand("copy");
    box.remove();
    button.focus();
    return isCopied;
  }
}

/** `refusal` is the phrase for a browser that will not copy. `objection()` may give one that says why not to. */
export function copyButton({ phrase, picture, text, refusal, objection }) {
  let timer;
  const say = (shown, words) => fill(button, icon(shown), t(words));
  async function onclick() {
    const trouble = objection?.() || (!(await copy(text(), button)) && refusal);
    say(trouble ? "alert" : "done", trouble || "copied");
    clearTimeout(timer);
    timer = setTimeout(say, trouble ? 5000 : 2000, picture, phrase);
  }
  const button = h("button.quiet", { onclick, "aria-live": "polite" });
  return say(picture, phrase);
}

export function linkButton(objection) {
  const text = () => location.href;
  const button = copyButton({ phrase: "copyLink", picture: "link", text, refusal: "copyByHand", objection });
  button.classList.add("last");
  return button;
}
