// Form controls, all built on the browser's own, which bring their keyboard handling with them.

import { h, icon } from "../dom.js";
import { t } from "../words.js";

export const DOUBLE_CLICK_MS = 600;

let serial = 0;

export const labelled = (label, control) => h("label.field", {}, h("span", {}, label), control);

export const iconButton = (picture, title, onclick) =>
  h("button.quiet", { type: "button", onclick, title, "aria-label": title }, icon(picture));

/** `options` are values, or [value, label]. */
export function select(options, chosen, attributes = {}) {
  const option = ([value, label = value]) => h("option", { value, selected: value === chosen }, label);
  return h(
    "select",
    attributes,
    options.map((each) => option([each].flat())),
  );
}

/** Radio buttons, or check boxes if `chosen` is a list. `options` are [value, label, hint]. */
export function choices(label, options, chosen, onChange) {
  const [name, many] = [`choice-${++serial}`, Array.isArray(chosen)];
  const option = ([value, text = value, title]) => {
    const checked = [chosen].flat().includes(value);
    return h(
      "label",
      { title },
      h("input", { type: many ? "checkbox" : "radio", name, value, checked }),
      text,
    );
  };
  const onchange = ({ currentTarget }) => {
    const values = [...currentTarget.querySelectorAll(":checked")].map((input) => input.value);
    onChange(many ? values : values[0]);
  };
  const role = many ? "group" : "radiogroup";
  return h(many ? "div.toggles" : "div.switch", { role, "aria-label": label, onchange }, options.map(option));
}

/** Calls back after a pause in typing, but never while an input method is still composing. */
export function onTyping(box, pause, callback) {
  let timer;
  const settle = (event) => {
    clearTimeout(timer);
    if (event.isComposing || event.type === "compositionstart") return;
    timer = setTimeout(() => box.isConnected && callback(), pause);
  };
  for (const name of ["input", "compositionstart", "compositionend"]) box.addEventListener(name, settle);
  return box;
}

/** Disables a new button for a moment, since the second half of a double tap may land on it. */
export function afterDoubleClick(button) {
  button.disabled = true;
  setTimeout(() => (button.disabled = false), DOUBLE_CLICK_MS);
  return button;
}

/** Resolves to whether the person agreed. */
export function confirmed(title, text, action, kind = "danger") {
  // A double click can start two requests that each lead here.
  if (document.querySelector("dialog.question[open]")) return Promise.resolve(false);
  const button = (selector, label, value) => h(selector, { onclick: () => dialog.close(value) }, label);
  const agree = button(`button.${kind}`, action, "yes");
  if (kind === "danger") afterDoubleClick(agree);
  const dialog = h(
    "dialog.question",
    { "aria-label": title },
    h("h2", {}, title),
    h("p", {}, text),
    h("div.row", {}, button("button", t("cancel"), ""), agree),
  );
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    });
  });
}

export function tick(label, checked, onChange, attributes = {}) {
  const onchange = ({ target }) => onChange(target.checked);
  return h("label.tick", {}, h("input", { type: "checkbox", checked, onchange, ...attributes }), label);
}
