// Paths are relative, so that the page also works behind a proxy's prefix.

import { withQuery } from "./query.js";
import { challenge, storedKey } from "./session.js";

const PAGE_SIZE = 1000;

/** `status` is 0 if the service did not answer. `problem` is the whole body of one that did. */
export class Refusal extends Error {
  constructor(status, message, problem = {}) {
    super(message);
    Object.assign(this, { status, problem });
  }
}

export const hasKey = () => storedKey() !== "";

export async function send(
  method,
  path,
  { body, query, headers, key = storedKey(), ...rest } = {},
) {
  const isJson = body !== undefined && !(body instanceof Blob);
  const answer = await fetch(withQuery(path, query), {
    method,
    body: isJson ? JSON.stringify(body) : body,
    headers: {
      ...(key && { Authorization: `Bearer ${key}` }),
      ...(isJson && { "Content-Type": "application/json" }),
      ...headers,
    },
    ...rest,
  }).catch(() => {
    const orFile = body instanceof File ? ` Or has ${body.name} changed since you chose it?` : "";
    throw new Refusal(0, `The service does not answer. Is it still running?${orFile}`);
  });
  if (answer.ok) return answer;

  const { status } = answer;
  const problem = await answer.json().catch(() => ({}));
  const refusal = new Refusal(status, problem.detail ?? `The service answered ${status}.`, problem);
  const needsKey = status === 401 || (status === 403 && !key);
  // The refusal of an earlier key, or of one on trial, says nothing of the stored one.
  if (needsKey && key === storedKey()) challenge.set(refusal);
  throw refusal;
}

const json = async (method, path, options) => (await send(method, path, options)).json();

export const get = (path, query) => json("GET", path, { query });
export const post = (path, body, query) => json("POST", path, { body, query });
export const put = (path, body) => json("PUT", path, { body });
export const patch = (path, body) => json("PATCH", path, { body });
export const remove = (path, query) => send("DELETE", path, { query });

export async function getAll(path, query = {}) {
  const items = [];
  let page = {};
  do {
    page = await get(path, { ...query, limit: PAGE_SIZE, cursor: page.next });
    items.push(...page.items);
  } while (page.next);
  return items;
}

/** Give null for what does not exist. */
export const find = (path) =>
  get(path).catch((error) => (error.status === 404 ? null : Promise.reject(error)));

export function save(blob, name) {
  const url = URL.createObjectURL(blob);
  Object.assign(document.createElement("a"), { href: url, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(url), 60_000);
}

/** A plain link could not carry the key. */
export const download = async (path, name, query) =>
  save(await (await send("GET", path, { query })).blob(), name);

export const datasetPath = (name) => `v1/datasets/${encodeURIComponent(name)}`;
export const modelPath = (name) => `v1/models/${encodeURIComponent(name)}`;
export const versionPath = ({ model, version }) =>
  `${modelPath(model)}/versions/${encodeURIComponent(version)}`;
