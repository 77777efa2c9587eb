import { render } from "preact";
import { useErrorBoundary, useLayoutEffect, useRef } from "preact/hooks";

import { holdDrops } from "./components/dropzone.js";
import { Alert, Heading } from "./components/layout.js";
import { News } from "./components/news.js";
import { hasKey } from "./core/api.js";
import { html } from "./core/html.js";
import { HOME_TRAIL } from "./core/links.js";
import { news } from "./core/news.js";
import { route, startRouter } from "./core/router.js";
import { keepScroll } from "./core/scroll.js";
import { challenge, shareKeyAmongTabs, signIns } from "./core/session.js";
import { useStore } from "./core/store.js";
import { startOutbox } from "./review/outbox.js";
import { FailedSaves } from "./review/saves.js";
import { screenAt } from "./routes.js";
import { SignIn } from "./sign-in.js";
import { uploads } from "./upload/waiting.js";

function App() {
  const { path, query } = useStore(route);
  const refusal = useStore(challenge);
  const main = useRef(null);
  const { Screen, key, props } = screenAt(path);
  // The link that led here is gone, and the keyboard would start again from the masthead.
  useLayoutEffect(() => {
    if (document.activeElement === document.body) main.current.focus({ preventScroll: true });
  }, [path, refusal]);
  return html`
    <${Masthead} path=${path} />
    <main ref=${main} tabindex="-1" hidden=${Boolean(refusal)}>
      <${Guarded} key=${key}><${Screen} ...${props} query=${query} /><//>
    </main>
    ${refusal && html`<main><${SignIn} refusal=${refusal} /></main>`}
    <${News} />
    <${FailedSaves} />
  `;
}

function Masthead({ path }) {
  useStore(signIns);
  const waiting = useStore(uploads).length;
  const link = (to, text) =>
    html`<a href="#/${to}" aria-current=${path === to ? "page" : null}>${text}</a>`;
  return html`
    <header class="masthead">
      <a class="brand" href="#/"><img src="static/icon.svg" alt="" />safelabel</a>
      <nav aria-label="Main">
        ${link("", "Overview")} ${waiting > 0 && link("upload", `Upload (${waiting})`)}
        ${link("jobs", "Jobs")} <a href="docs">API</a>
        ${link("key", hasKey() ? "Key" : "Sign in")}
      </nav>
    </header>
  `;
}

/** A fault in one screen leaves the others within reach. */
function Guarded({ children }) {
  const [fault] = useErrorBoundary((error) => reportError(error));
  if (!fault) return children;
  return html`
    <${Heading} title="This screen cannot be shown" trail=${HOME_TRAIL} />
    <${Alert} error=${fault} />
  `;
}

addEventListener("hashchange", () => news.set(null));
holdDrops();
keepScroll();
shareKeyAmongTabs();
startOutbox();
startRouter();
render(html`<${App} />`, document.getElementById("app"));
