// Decisions that the service has not yet acknowledged. The browser keeps them, one item each so
// that tabs cannot overwrite each other's, and sends each under one key however often it takes.

import { Refusal, datasetPath, send } from "../core/api.js";
import { counted, when } from "../core/format.js";
import { signIns } from "../core/session.js";
import { createStore } from "../core/store.js";
import { randomKey, remember, thisTab } from "./own.js";

const PREFIX = `safelabel-unsaved:${location.pathname}:`;
const PATIENCE_MS = 30_000;
const LONGEST_PAUSE_MS = 30_000;
// By then the dataset's name may belong to other rows.
const STALE_MS = 60 * 60 * 1000;

/** Oldest first: {key, tab, dataset, review, reviewer, madeAt, failure}. */
export const outbox = createStore([]);
/** The latest to be acknowledged: its entry, with the review as it was stored. */
export const acknowledged = createStore(null);

/** By key: {message, status, isFinal, tries, retryAt}. What is not final is tried again. */
const failures = new Map();
const otherTabs = new BroadcastChannel(PREFIX);
let sending = null;
let retryTimer = null;

const write = ({ failure: _, ...entry }) =>
  localStorage.setItem(PREFIX + entry.key, JSON.stringify(entry));
const sameRow = (a) => (b) => a.dataset === b.dataset && a.review.id === b.review.id;

function read() {
  const entries = Object.keys(localStorage)
    .filter((name) => name.startsWith(PREFIX))
    .flatMap((name) => JSON.parse(localStorage.getItem(name)) ?? [])
    .map((entry) => ({ ...entry, failure: failures.get(entry.key) }));
  outbox.set(entries.sort((a, b) => a.madeAt - b.madeAt));
}

function flush() {
  read();
  sending ??= sendAll().finally(() => (sending = null));
}

/** A row's decisions go in their order, but one row's failure does not hold up another's. */
function nextToSend() {
  const isFirstOfRow = (entry) => outbox.value.find(sameRow(entry)) === entry;
  const isDue = ({ failure }) => !failure || (!failure.isFinal && failure.retryAt <= Date.now());
  return outbox.value.find((entry) => isDue(entry) && isFirstOfRow(entry));
}

async function sendAll() {
  clearTimeout(retryTimer);
  for (let entry; (entry = nextToSend()); read()) await sendOne(entry);
  if (outbox.value.some(({ failure }) => failure && !failure.isFinal)) {
    retryTimer = setTimeout(flush, 500);
  }
}

async function sendOne(entry) {
  const { key, dataset, review, reviewer } = entry;
  try {
    const answer = await send("POST", `${datasetPath(dataset)}/reviews`, {
      body: { reviews: [review], reviewer },
      headers: { "Idempotency-Key": key },
      signal: AbortSignal.timeout(PATIENCE_MS),
    });
    acknowledge(entry, (await answer.json()).reviews[0]);
  } catch (error) {
    const { message, status = 0 } = error;
    const isFinal = status >= 400 && status < 500 && ![408, 429].includes(status);
    const tries = (failures.get(key)?.tries ?? 0) + 1;
    const retryAt = Date.now() + Math.min(1000 * 2 ** tries, LONGEST_PAUSE_MS);
    failures.set(key, { message, status, isFinal, tries, retryAt });
  }
}

function acknowledge(entry, stored) {
  // Later decisions on the row were made in the knowledge of this one.
  for (const later of outbox.value.filter(sameRow(entry))) {
    if (later.key === entry.key) continue;
    const seen = Math.max(later.review.if_unreviewed_since, stored.number);
    write({ ...later, review: { ...later.review, if_unreviewed_since: seen } });
  }
  const news = { ...entry, review: stored };
  acknowledged.set(news);
  otherTabs.postMessage(news);
  localStorage.removeItem(PREFIX + entry.key);
  failures.delete(entry.key);
}

export function submit(dataset, review, reviewer) {
  const madeAt = Math.max(Date.now(), (outbox.value.at(-1)?.madeAt ?? 0) + 1);
  write({ key: randomKey(), tab: thisTab, dataset, review, reviewer, madeAt });
  flush();
}

/** Send it again now, with `changes` to its review if the service has refused that. */
export function retry(entry, changes) {
  if (changes) write({ ...entry, review: { ...entry.review, ...changes } });
  failures.delete(entry.key);
  flush();
}

/** With it go the row's later decisions, since an undo among them would take back another review. */
export function discard(entry) {
  for (const { key } of outbox.value.filter(sameRow(entry))) localStorage.removeItem(PREFIX + key);
  flush();
}

function retryWhere(isWanted) {
  for (const { key, failure } of outbox.value) {
    if (failure && isWanted(failure)) failures.delete(key);
  }
  flush();
}

/** Wait until the dataset has every decision made in this browser, and throw if it cannot. */
export async function allSaved(dataset) {
  retryWhere(({ isFinal }) => !isFinal);
  while (sending) await sending;
  const left = outbox.value.filter((entry) => entry.dataset === dataset).length;
  if (left > 0) {
    throw new Refusal(0, `Nothing was trained: ${counted(left, "decision")} could not be saved.`);
  }
}

export function startOutbox() {
  read();
  for (const { key, madeAt } of outbox.value) {
    const message = `It dates from ${when(madeAt)}. Is it still wanted?`;
    if (Date.now() - madeAt > STALE_MS) failures.set(key, { message, isFinal: true });
  }
  // The tab that made a decision sends it. If that tab is closed first, this one takes over.
  addEventListener("storage", ({ key }) => {
    if (!key?.startsWith(PREFIX)) return;
    read();
    setTimeout(flush, 2000);
  });
  acknowledged.listeners.add(remember);
  otherTabs.onmessage = ({ data }) => acknowledged.set(data);
  addEventListener("beforeunload", (event) => {
    if (outbox.value.some(({ failure }) => failure)) event.preventDefault();
  });
  signIns.listeners.add(() => retryWhere(({ status }) => status === 401 || status === 403));
  flush();
}
