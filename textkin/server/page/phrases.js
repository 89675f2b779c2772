// Everything that the page says, in English and in Chinese.

import collections from "./phrases/collections.js";
import compare from "./phrases/compare.js";
import files from "./phrases/files.js";
import frame from "./phrases/frame.js";
import lists from "./phrases/lists.js";
import search from "./phrases/search.js";

export const PHRASES = { ...frame, ...search, ...compare, ...lists, ...collections, ...files };
