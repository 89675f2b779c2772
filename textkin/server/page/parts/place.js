// How much of a list was shown and how far it was scrolled, for each step in the history.

import { hasMoved } from "../address.js";

const places = new Map();
let following = new AbortController();

/** The present step's `shown` and `scroll`, to read and to set. */
export function place() {
  if (!history.state?.step) history.replaceState({ step: Math.random() }, "");
  if (!places.has(history.state.step)) places.set(history.state.step, {});
  return places.get(history.state.step);
}

/** `signal` aborts when the view is left. `restore` is for when its list is there again. */
export function followPlace() {
  following.abort();
  const { signal } = (following = new AbortController());
  let pending = place().scroll;
  const onScroll = () => pending === undefined && !hasMoved() && (place().scroll = scrollY);
  addEventListener("scroll", onScroll, { signal });
  addEventListener("hashchange", () => following.abort(), { signal });

  function restore() {
    const top = pending;
    pending = undefined;
    if (top && !signal.aborted) queueMicrotask(() => scrollTo({ top }));
  }

  return { signal, restore };
}
