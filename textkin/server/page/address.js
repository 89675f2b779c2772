// A view's state lives after the # of the address: it can be shared, and it reaches no server's log.

const left = new Map();

export function current() {
  const [, view, query] = location.hash.match(/^#?([^?]*)\??(.*)$/s);
  if (view) left.set(view, location.hash);
  return { view, params: new URLSearchParams(query) };
}

/** A value may be a list; empty ones are left out. */
export function href(view, state = {}) {
  const pairs = Object.entries(state).flatMap(([name, values]) =>
    [values].flat().map((each) => [name, each]),
  );
  const query = String(new URLSearchParams(pairs.filter(([, value]) => value)));
  return `#${view}${query && "?"}${query}`;
}

/** Notes the state without a new step in the history. */
export function note(view, state) {
  if ((current().view || "search") !== view) return;
  left.set(view, href(view, state));
  history.replaceState(null, "", left.get(view));
}

/** The view as it was left. */
export const resume = (view) => left.get(view) ?? href(view);
