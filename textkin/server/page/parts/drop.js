// A place to drop files or choose them.

import { h, icon } from "../dom.js";
import { t } from "../words.js";

async function filesIn(entry) {
  if (entry.isFile) return [[entry.fullPath.slice(1), await new Promise((...ends) => entry.file(...ends))]];
  const [reader, found] = [entry.createReader(), []];
  // A folder's entries come a hundred at a time.
  for (let some; (some = await new Promise((...ends) => reader.readEntries(...ends))).length;) {
    found.push(await Promise.all(some.map(filesIn)));
  }
  return found.flat(2);
}

/**
 * `name` is the zone's phrase. `onFiles` gets a promise of [path, file] for each file.
 * With `many`, it takes several files and folders. `choose()` opens the browser's picker.
 */
export function dropZone({ name, many = false, onFiles }) {
  const picker = (attributes) => {
    const onchange = ({ target }) => {
      const files = [...target.files].map((file) => [file.webkitRelativePath || file.name, file]);
      target.value = "";
      if (files.length) onFiles(Promise.resolve(files));
    };
    return h("input.unseen", { type: "file", onchange, ...attributes });
  };
  const [input, folderInput] = [picker({ multiple: many }), picker({ webkitdirectory: true })];

  function ondrop({ dataTransfer }) {
    zone.classList.remove("over");
    const dropped = [...dataTransfer.items]
      .filter((item) => item.kind === "file")
      .map((item) => {
        const [entry, file] = [item.webkitGetAsEntry(), item.getAsFile()];
        return entry?.isDirectory ? filesIn(entry) : [[file.name, file]];
      });
    if (dropped.length && !input.disabled) onFiles(Promise.all(dropped).then((lists) => lists.flat()));
  }

  const zone = h(
    "label.drop",
    {
      ondragover: () => zone.classList.add("over"),
      ondragleave: () => zone.classList.remove("over"),
      ondrop,
    },
    input,
    icon("upload"),
    h("strong", {}, t(name)),
    h("span", {}, t(`${name}Hint`)),
  );
  return {
    element: [zone, many && h("label.button.folder", {}, folderInput, t("chooseFolder"))],
    choose: (isFolder) => (isFolder === true ? folderInput : input).click(),
    disable: (isBusy) => (input.disabled = folderInput.disabled = isBusy),
  };
}
