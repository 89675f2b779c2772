// Whether an upload is a newer version of one of a collection's sources, or something new.

import { fill, h } from "../dom.js";
import { t } from "../words.js";
import { namesApart } from "./batches.js";
import { labelled, select } from "./controls.js";
import { sourceName } from "./sources.js";

// Neither can be a source's name.
const [APART, SAME] = ["/apart", "/same"];
const NAMED = 3;

/** Until the person chooses, a source of the same name is replaced, and the server looks for a copy. */
export function relationChoice(batch, sources, onChange) {
  const { names, file } = batch;
  const taken = sources.filter(({ name }) => name.startsWith("upload:")).map(sourceName);
  const renamed = namesApart(batch, taken);
  const clashing = [...renamed.keys()].slice(0, NAMED).join(", ") + (renamed.size > NAMED ? "…" : "");
  const element = h("div.relation");
  let chosen, doubt;

  function draw() {
    const mayReplace = ({ name, kind }) =>
      name === doubt?.earlier ||
      (names.length === 1 && name !== `upload:${names[0]}` && (kind === "folder") === !file);
    const others = new Map(sources.filter(mayReplace).map((each) => [each.name, sourceName(each)]));
    const options = [
      ...(clashing ? [[SAME, t("newerVersion", { name: clashing })]] : []),
      [APART, clashing ? t("keepBothAs", { name: [...renamed.values()][0] }) : t("somethingNew")],
      ...[...others].map(([value, name]) => [value, t("newerVersion", { name })]),
    ];
    const onchange = ({ target }) => {
      chosen = target.value;
      draw();
      element.querySelector("select").focus();
      onChange();
    };
    const notice =
      (clashing && chosen !== APART && t("nameClash", { name: clashing })) ||
      (doubt?.keep && chosen === doubt.earlier && t("copyDoubt", { earlier: sourceName({ name: chosen }) }));
    fill(
      element,
      notice ? h("p.notice", {}, notice) : null,
      options.length > 1 && labelled(t("relation"), select(options, chosen, { onchange })),
    );
  }

  /** Given the details of the server's doubt, returns what to ask the person; or nothing, to try again. */
  function settle(details) {
    doubt = details;
    // Shared ids alone prove nothing, since unrelated tables often both count from 1.
    const isSettled = doubt.keep && !chosen;
    if (isSettled) chosen = doubt.earlier;
    draw();
    if (isSettled) return null;
    return t(doubt.keep ? "copyOfAnother" : "replacesDoubt", {
      earlier: sourceName({ name: doubt.earlier }),
    });
  }

  function request() {
    if (chosen === APART) return { query: [["keep", true]], renamed };
    return { query: chosen && chosen !== SAME ? [["replaces", chosen]] : [], renamed: new Map() };
  }

  draw();
  return { element, settle, request };
}
