// A view's state lives after the # of the address: it can be shared, and it reaches no server's log.

const left = new Map();
let known;

export function current() {
  known = location.hash;
  const [, view, query] = known.match(/^#?([^?]*)\??(.*)$/s);
  if (view) left.set(view, known);
  return { view, params: new URLSearchParams(query) };
}

/** The browser changes the address first and sends `hashchange` later. This is true in between. */
export const hasMoved = () => location.hash !== known;

/** A value may be a list; empty ones are left out. */
export function href(view, state = {}) {
  const pairs = Object.entries(state).flatMap(([name, values]) =>
    [values].flat().map((each) => [name, each]),
  );
  const query = String(new URLSearchParams(pairs.filter(([, value]) => value)));
  return `#${view}${query && "?"}${query}`;
}

/** Notes the state. Only with `isStep` does Back return to the state before. */
export function note(view, state, { isStep = false } = {}) {
  if (hasMoved() || (current().view || "search") !== view) return;
  left.set(view, href(view, state));
  if (isStep && left.get(view) !== known) history.pushState(null, "", left.get(view));
  else history.replaceState(history.state, "", left.get(view));
  known = location.hash;
}

/** The view as it was left. */
export const resume = (view) => left.get(view) ?? href(view);
