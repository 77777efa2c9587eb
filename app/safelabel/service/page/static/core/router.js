// The address is #/path?query. The path picks the screen, and the query holds its place.

import { withQuery } from "./query.js";
import { restoreScroll } from "./scroll.js";
import { createStore } from "./store.js";

function read() {
  const [, path, query] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/);
  return { path, query: Object.fromEntries(new URLSearchParams(query)) };
}

export const route = createStore(read());

function arrive() {
  route.set(read());
  restoreScroll();
}

export function startRouter() {
  addEventListener("hashchange", arrive);
  arrive();
}

export function go(href, { replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"](null, "", href);
  arrive();
}

/** Change part of the query, and stay where the page is scrolled to. Null removes a name. */
export function setQuery(changes, { push = false } = {}) {
  const { path, query } = read();
  const href = withQuery(`#/${path}`, { ...query, ...changes });
  history[push ? "pushState" : "replaceState"](history.state, "", href);
  route.set(read());
}
