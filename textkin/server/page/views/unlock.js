// The prompt for an API key.

import { h, icon } from "../dom.js";
import { apiKey } from "../memory.js";
import { t } from "../words.js";

export function unlock(onKey) {
  const wasRefused = Boolean(apiKey.get());
  const box = h("input", {
    type: "password",
    autocomplete: "current-password",
    required: true,
    pattern: " *[!-~]+ *",
    placeholder: t("key"),
    "aria-label": t("key"),
    "data-first": true,
  });
  const onsubmit = (event) => {
    event.preventDefault();
    apiKey.set(box.value.trim());
    onKey();
  };
  return h(
    "form.card.state.unlock",
    { onsubmit },
    icon("key"),
    h("h1.locked", {}, t("keyTitle")),
    h("p", {}, t("keyHint")),
    h("div.row", {}, box, h("button.primary", {}, t("unlock"))),
    wasRefused && h("p.wrong", { role: "alert" }, t("keyWrong")),
  );
}
