// A job's progress, with a button that cancels it. It outlives a change of view, and a reload.

import { cancelJob, followJob, pause } from "../api.js";
import { fill, h } from "../dom.js";
import { runningJobs } from "../memory.js";
import { t } from "../words.js";
import { failure } from "./states.js";

const TRIES = 6;

const remembered = () => JSON.parse(runningJobs.get() ?? "{}");
const remember = (name, job) => runningJobs.set(JSON.stringify({ ...remembered(), [name]: job }));
const warn = (event) => event.preventDefault();
const slots = new Map();

function saying({ isOutOfReach, status, done, total }) {
  if (isOutOfReach) return t("reconnecting");
  return total ? t("progress", { done, total }) : t(status === "queued" ? "jobQueued" : "working");
}

async function persist(start, signal, said) {
  for (let tries = 1; ; tries++) {
    try {
      return await start(signal);
    } catch (error) {
      if (signal.aborted || error.code !== "unreachable" || tries === TRIES) throw error;
      fill(said, t("reconnecting"));
      await pause(500 * tries);
    }
  }
}

async function follow(name, label, about, start) {
  const slot = slots.get(name);
  const [bar, said] = [h("progress", { "aria-label": label }), h("span", {}, t("uploading"))];
  const upload = new AbortController();
  let [job, isCancelled] = [null, false];
  const cancel = () => {
    [isCancelled, button.disabled] = [true, true];
    fill(said, t("cancelling"));
    if (!job) return upload.abort();
    cancelJob(job.id).catch(() => ([isCancelled, button.disabled] = [false, false]));
  };
  const button = h("button", { onclick: cancel }, t("cancel"));
  fill(slot.element, h("div.job", {}, h("strong", {}, label), said, bar, button));
  slot.onBusy((slot.isBusy = true));
  try {
    // Until the server has the whole file, leaving the page would end the job.
    addEventListener("beforeunload", warn);
    job = await persist(start, upload.signal, said).finally(() => removeEventListener("beforeunload", warn));
    remember(name, { id: job.id, label, about });
    const result = await followJob(job, (state) => {
      if (!isCancelled) fill(said, saying(state));
      if (state.total) Object.assign(bar, { max: state.total, value: state.done });
    });
    fill(slot.element, await slot.onDone(result, about));
    return true;
  } catch (error) {
    if (upload.signal.aborted) error.code = "cancelled";
    const usual = error.code === "cancelled" ? h("p.hint", {}, t("jobCancelled")) : failure(error);
    fill(slot.element, (await slot.onFailed(error, about)) ?? usual);
    return false;
  } finally {
    remember(name, undefined);
    slot.onBusy((slot.isBusy = false));
  }
}

/**
 * The place for one job at a time, known by `name`. The latest caller's callbacks are the ones called.
 * What `onDone(result, about)` returns is shown, as is anything that `onFailed(error, about)` does.
 * `run(label, about, start)` resolves to whether it succeeded. `start(signal)` asks the server for the job,
 * and `about` is any JSON, which is kept over a reload.
 */
export function jobSlot(name, { onDone, onFailed = () => {}, onBusy = () => {} }) {
  const earlier = !slots.has(name) && remembered()[name];
  const slot = slots.get(name) ?? { element: h("div.outcome", { "aria-live": "polite" }), isBusy: false };
  slots.set(name, Object.assign(slot, { onDone, onFailed, onBusy }));
  onBusy(slot.isBusy);
  if (earlier) follow(name, earlier.label, earlier.about, async () => ({ id: earlier.id }));
  return { element: slot.element, run: (...job) => follow(name, ...job) };
}
