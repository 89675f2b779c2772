// Telling a finished query from the beginnings that a box sends while one types.

const READING_MS = 1500;

/** `onFinished(text)` hears once of each query that was entered, left, or read and then replaced. */
export function followTyping(box, onFinished) {
  let [last, since, isKept] = [box.value.trim(), 0, true];
  let [read, reported] = ["", last];

  function report(text) {
    if (text && text !== reported) onFinished((reported = text));
    read = "";
  }

  function finish() {
    isKept ||= box.value.trim() === last;
    report(box.value.trim());
  }

  /** Whether the box now holds another search, and not just more of the last. */
  function isNewSearch() {
    const [text, wasRead] = [box.value.trim(), performance.now() - since >= READING_MS];
    if (text === last) return false;
    const isNew = isKept || (wasRead && !text.startsWith(last));
    if (wasRead && last) read = last;
    // Taking back a few letters is a correction. Taking back half of them is a fresh start.
    if (!text.startsWith(read.slice(0, Math.ceil(read.length / 2)))) report(read);
    [last, since, isKept] = [text, performance.now(), false];
    return isNew;
  }

  box.addEventListener("blur", finish);
  return { isNewSearch, finish };
}
