import { createStore } from "./store.js";

/** What came of something that the user did, until they dismiss it or move on. */
export const news = createStore(null);

/** `link` is [text, href]. */
export const announce = (text, { link, tone = "good", notes = [] } = {}) =>
  news.set({ text, link, tone, notes });
