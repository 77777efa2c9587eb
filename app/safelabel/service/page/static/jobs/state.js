// What training jobs and comparisons share.

import { Action } from "../components/controls.js";
import { Alert, Badge, Card, Meter } from "../components/layout.js";
import { get, post } from "../core/api.js";
import { useLoad } from "../core/hooks.js";
import { html } from "../core/html.js";
import { plain } from "../core/words.js";

const TONES = { running: "warn", succeeded: "good", failed: "risk" };

export const isActive = ({ status }) => status === "queued" || status === "running";

export const useJob = (path) =>
  useLoad(() => get(path, { wait: 0.3 }), [path], {
    every: (job) => (!job || isActive(job)) && 100,
  });

export const Status = ({ job: { status } }) =>
  html`<${Badge} tone=${TONES[status]}>${plain(status)}<//>`;

export function Progress({ path, job, children }) {
  const { status, stage, progress, error, attempt } = job;
  const title =
    status === "running" ? stage.replace(/^./, (first) => first.toUpperCase()) : plain(status);
  const cancel = html`<${Action} run=${() => post(`${path}/cancel`)}>Cancel<//>`;
  const running = html`
    <${Meter} share=${progress} />
    <p class="muted">
      ${status === "queued" && "No worker is free yet. "}
      ${attempt > 1 && `This is attempt ${attempt}. `}
      It goes on if you leave this screen.
    </p>
  `;
  return html`
    <${Card} class="progress" title=${title} actions=${isActive(job) && cancel}>
      ${isActive(job) && running}
      <${Alert} error=${error} />
      ${children}
    <//>
  `;
}
