// The service's API. Addresses are relative, so that the page works under a proxy's sub-path.

import { fromJson, toJson } from "./json.js";
import { apiKey } from "./memory.js";
import { isChinese, t } from "./words.js";

class Refusal extends Error {
  constructor(message, status, { code, param, details = {} } = {}) {
    super(message);
    Object.assign(this, { status, code, param, details });
  }
}

/** A browser refuses to send a file that was saved again since it was chosen, just as if it were offline. */
async function whyUnsent(body) {
  const files = body instanceof FormData ? [...body.values()] : body instanceof File ? [body] : [];
  for (const file of files) {
    try {
      await file.slice(0, 1).arrayBuffer();
    } catch {
      return new Refusal(t("fileChanged", { name: file.name }), undefined, { code: "file_changed" });
    }
  }
  return new Refusal(t("unreachable"), undefined, { code: "unreachable" });
}

/** `body` is a File or a FormData, or else is sent as JSON. */
export async function call(method, path, { body, query, signal } = {}) {
  const headers = apiKey.get() ? { Authorization: `Bearer ${apiKey.get()}` } : {};
  headers["Accept-Language"] = isChinese() ? "zh" : "en";
  const [isFile, isForm] = [body instanceof File, body instanceof FormData];
  if (body && !isForm) headers["Content-Type"] = isFile ? "application/octet-stream" : "application/json";
  const address = `v1/${path.map(encodeURIComponent).join("/")}${query ? `?${new URLSearchParams(query)}` : ""}`;
  let response;
  try {
    response = await fetch(address, { method, headers, signal, body: isFile || isForm ? body : toJson(body) });
  } catch {
    throw await whyUnsent(body);
  }
  const { status } = response;
  const answer = await response.text().then(fromJson).catch(() => null);
  if (response.ok && answer) return answer;
  if (status === 401) dispatchEvent(new Event("unauthorised"));
  throw new Refusal(answer?.error?.message ?? t("badAnswer", { status }), status, answer?.error);
}

export const listCollections = async () => (await call("GET", ["collections"])).collections;

export const pause = (milliseconds) => new Promise((resume) => setTimeout(resume, milliseconds));

/** Follows a job to its result. The job goes on while the server is out of reach, and so does this. */
export async function followJob(job, onProgress = () => {}, signal = undefined) {
  for (let wait = 50; job.status !== "done"; wait = Math.min(2 * wait, job.isOutOfReach ? 2000 : 400)) {
    if (job.error) throw new Refusal(job.error.message, undefined, job.error);
    signal?.throwIfAborted();
    onProgress(job);
    await pause(wait);
    try {
      job = await call("GET", ["jobs", job.id]);
    } catch (error) {
      // An answer that was cut short has the status 200.
      if (![undefined, 200, 429, 502, 503, 504].includes(error.status)) throw error;
      job = { ...job, isOutOfReach: error.status !== 429 };
    }
  }
  return job.result;
}

export const cancelJob = (id) => call("DELETE", ["jobs", id]);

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
