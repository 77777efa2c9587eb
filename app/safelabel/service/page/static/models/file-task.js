import { Form } from "../components/controls.js";
import { Dropzone } from "../components/dropzone.js";
import { Alert, Waiting } from "../components/layout.js";
import { Reading } from "../components/reading.js";
import { useKept } from "../core/hooks.js";
import { html } from "../core/html.js";

/**
 * Sends a file as soon as it is chosen, and again on request. Its child is a function of the result
 * and the task. `terms` are part of the request, so a result under other terms is not shown.
 */
export function FileTask({ name, title, hint, work, terms = {}, hasLabels, children }) {
  const [task, setTask] = useKept(name, { options: {} });
  const { file, options, result, error, isBusy } = task;
  const request = { ...options, ...terms };

  async function send([chosen, ...others]) {
    if (isBusy) return;
    const next = { file: chosen, options, sent: JSON.stringify(request) };
    if (others.length > 0)
      return setTask({ options, error: new Error("Drop one file at a time here.") });
    setTask({ ...next, isBusy: true });
    try {
      setTask({ ...next, result: await work(chosen, request) });
    } catch (failure) {
      setTask({ ...next, error: failure });
    }
  }
  const isCurrent = result && task.sent === JSON.stringify(request);
  const again = html`
    <${Form} submit=${() => send([file])} label="Send ${file?.name} again" look=${isCurrent ? "" : "primary"}>
      <${Reading}
        options=${options}
        onChange=${(to) => setTask({ ...task, options: to })}
        error=${error}
        warnings=${result?.warnings}
        hasLabels=${hasLabels}
      />
    <//>
  `;
  return html`
    <${Dropzone} compact multiple=${false} title=${title} hint=${hint} onFiles=${send} />
    ${isBusy && html`<${Waiting}>Sending ${file.name}…<//>`}
    ${isCurrent && children(result, { file, request })}
    ${file ? !isBusy && again : html`<${Alert} error=${error} />`}
  `;
}
