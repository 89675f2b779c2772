// What a job made: a file to download, or an HTML report to read in place.

import { h, icon } from "../dom.js";
import { t } from "../words.js";

/** A button that saves `content` under the name of the `source` file, with `ending` for its extension. */
export function downloadButton(label, content, source, ending, selector = "button") {
  function onclick() {
    const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
    h("a", { href, download: `${source.replace(/\.[^.]*$/, "")}-${ending}` }).click();
    setTimeout(URL.revokeObjectURL, 60_000, href);
  }
  return h(selector, { onclick }, icon("download"), label);
}

export function report(title, html, source) {
  // Tab skips a sandboxed frame with nothing to focus. The parser gives a second tag's attribute to the body.
  const srcdoc = `${html}<body tabindex="0">`;
  return h(
    "section.card.report",
    {},
    h("div.row.heading", {}, h("h2", {}, title), downloadButton(t("download"), html, source, "report.html")),
    h("iframe", { sandbox: "", title, srcdoc }),
  );
}
