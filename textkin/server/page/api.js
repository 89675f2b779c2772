// The service's API. Addresses are relative, so that the page works under a proxy's sub-path.

import { fromJson, toJson } from "./json.js";
import { apiKey } from "./memory.js";
import { t } from "./words.js";

class Refusal extends Error {
  constructor(message, status, { code, param, details = {} } = {}) {
    super(message);
    Object.assign(this, { status, code, param, details });
  }
}

/** `body` is a File, or else is sent as JSON. */
export async function call(method, path, { body, query, signal } = {}) {
  const headers = apiKey.get() ? { Authorization: `Bearer ${apiKey.get()}` } : {};
  const isFile = body instanceof File;
  if (body) headers["Content-Type"] = isFile ? "application/octet-stream" : "application/json";
  const address = `v1/${path.map(encodeURIComponent).join("/")}${query ? `?${new URLSearchParams(query)}` : ""}`;
  let response;
  try {
    response = await fetch(address, { method, headers, signal, body: isFile ? body : toJson(body) });
  } catch {
    throw new Refusal(t("unreachable"));
  }
  const { status } = response;
  const answer = await response.text().then(fromJson).catch(() => null);
  if (response.ok && answer) return answer;
  if (status === 401) dispatchEvent(new Event("unauthorised"));
  throw new Refusal(answer?.error?.message ?? t("badAnswer", { status }), status, answer?.error);
}

export const listCollections = async () => (await call("GET", ["collections"])).collections;

/** Uploads a file, and follows its job to the result. */
export async function runJob(path, file, query, onProgress) {
  let job = await call("PUT", [...path, file.name], { body: file, query });
  while (job.status !== "done") {
    if (job.error) throw new Refusal(job.error.message, undefined, job.error);
    onProgress(job);
    await new Promise((resume) => setTimeout(resume, 250));
    try {
      job = await call("GET", ["jobs", job.id]);
    } catch (error) {
      if (error.status !== 429) throw error;
    }
  }
  return job.result;
}

const maps = new Map();

/** The points of a collection's map, fetched once for all who need them. */
export function mapOf({ name, records }) {
  const key = `${name} ${records}`;
  if (!maps.has(key)) {
    maps.set(
      key,
      call("GET", ["collections", name, "map"]).then(({ points }) => points),
    );
    maps.get(key).catch(() => maps.delete(key));
  }
  return maps.get(key);
}

export const forgetMaps = () => maps.clear();
