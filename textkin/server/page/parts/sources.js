// The files that a collection's records came from.

/** `onChange(name)` refreshes the view and shows that collection. */
export function sourcesCard({ collection, mayWrite, onChange }) {
  return null;
}
