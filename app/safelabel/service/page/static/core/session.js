// The API key, which this tab forgets when it closes.

import { createStore } from "./store.js";

const KEY = "safelabel-key";

/** The refusal that calls for signing in, if there is one. */
export const challenge = createStore(null);
/** Counts sign-ins. After each, whatever is on screen is loaded again. */
export const signIns = createStore(0);

export const storedKey = () => sessionStorage.getItem(KEY) ?? "";

/** A new tab takes the key of one that is open, since each has a session storage of its own. */
export function shareKeyAmongTabs() {
  const tabs = new BroadcastChannel(`${KEY} ${location.pathname}`);
  const isNew = () => sessionStorage.getItem(KEY) === null;
  tabs.onmessage = ({ data: key }) => {
    if (key && isNew()) signIn(key);
    else if (!key && storedKey() && !challenge.value) tabs.postMessage(storedKey());
  };
  if (isNew()) tabs.postMessage(null);
}

export function signIn(key) {
  sessionStorage.setItem(KEY, key);
  challenge.set(null);
  signIns.set(signIns.value + 1);
}
