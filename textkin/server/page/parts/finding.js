// Looking for records in order to change them.

import { call } from "../api.js";

const LONGEST_ID = 1024;

/** The hits of each query. Unlike a search, this adds nothing to the unanswered queries. */
export async function likelyRecords({ name, encoder }, queries, k, signal) {
  const body = { queries, k, rank_by: encoder ? undefined : "bm25" };
  const { results } = await call("POST", ["collections", name, "search-many"], { body, signal });
  return results.map(({ hits }) => hits.filter(({ bm25, cosine }) => bm25 > 0 || cosine > 0));
}

/** The record with this id, if there is one, and those that match it as words. */
export async function findRecords(collection, words, k, signal) {
  const query = { id: words };
  const [[hits], named] = await Promise.all([
    likelyRecords(collection, [words], k, signal),
    words.length <= LONGEST_ID && call("GET", ["collections", collection.name, "records"], { query, signal }),
  ]);
  if (!named.records?.length) return hits;
  // An id has no meaning for other records to be near.
  return [...named.records, ...hits.filter(({ id, bm25 }) => id !== words && bm25 > 0)].slice(0, k);
}
