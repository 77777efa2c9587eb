import { useEffect, useRef } from "preact/hooks";

import { alert } from "../components.js";
import { html } from "../core/html.js";
import { signIns } from "../core/session.js";
import { useStore } from "../core/store.js";
import { fill } from "../dom.js";

/** A component around a view that builds its own elements. */
export const mounted = (view) => (props) => {
  const place = useRef(null);
  useEffect(() => {
    const visit = new AbortController();
    view(visit.signal, props)
      .catch(alert)
      .then((content) => visit.signal.aborted || fill(place.current, content));
    return () => visit.abort();
  }, [useStore(signIns)]);
  return html`<div class="stack" ref=${place} />`;
};
