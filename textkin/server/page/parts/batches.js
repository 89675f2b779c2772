// What was dropped, as the uploads that it takes: one for each table, and one for all the documents.

import { call } from "../api.js";

const top = (path) => path.split("/")[0];

/** "README (2).md", or the first such name that is not taken. */
function freeName(name, taken) {
  const [, stem, ending] = name.match(/^(.+?)((?:\.[a-z]\w*)?(?:\.(?:gz|bz2|xz|zst))?)$/is);
  let free = name;
  for (let n = 2; taken.includes(free); n++) free = `${stem} (${n})${ending}`;
  return free;
}

/** `names` are those of its sources. `file` is set if it is a single file, whose columns can be chosen. */
function batch(files, skipped = {}) {
  const isSingle = files.length === 1 && !files[0][0].includes("/");
  const [[name, first]] = files;
  const file = !isSingle ? undefined : first.name === name ? first : new File([first], name);
  const names = [...new Set(files.map(([path]) => top(path)))];
  return { files, file, names, skipped };
}

/** Resolves to the batches, and to what is skipped if there are none. */
export async function batchesOf(dropped) {
  if (dropped.length === 1 && !dropped[0][0].includes("/")) return { batches: [batch(dropped)] };
  const files = new Map();
  // Files from a search of the disk may share a name.
  for (const [path, file] of dropped)
    files.set(files.has(path) ? freeName(path, [...files.keys()]) : path, file);
  const { documents, tables, skipped } = await call("POST", ["readable"], {
    body: { paths: [...files.keys()] },
  });
  const groups = [documents, ...tables.map((path) => [path])].filter((paths) => paths.length);
  const withFiles = (paths) => paths.map((path) => [path, files.get(path)]);
  return { batches: groups.map((paths, place) => batch(withFiles(paths), place ? {} : skipped)), skipped };
}

/** For each of the batch's names, one that is not among `taken`. */
export function namesApart({ names }, taken) {
  const renamed = new Map();
  for (const name of names.filter((each) => taken.includes(each))) {
    renamed.set(name, freeName(name, [...taken, ...names, ...renamed.values()]));
  }
  return renamed;
}

/** Starts the job that indexes a batch. `renamed` maps some of its names to others. */
export function send({ files, file }, { into, query, renamed }, signal) {
  const rename = (path) => (renamed.get(top(path)) ?? top(path)) + path.slice(top(path).length);
  const path = ["collections", into, "files"];
  if (file) return call("PUT", [...path, rename(file.name)], { body: file, query, signal });
  const body = new FormData();
  for (const [name, each] of files) body.append("file", each, rename(name));
  return call("PUT", path, { body, query, signal });
}
