import { useLayoutEffect, useRef } from "preact/hooks";

import { Field, Form } from "./components/controls.js";
import { Alert, Card, Heading } from "./components/layout.js";
import { hasKey, send } from "./core/api.js";
import { html } from "./core/html.js";
import { go } from "./core/router.js";
import { signIn } from "./core/session.js";

/** `refusal` is what brought the user here. The screen that they were on waits behind this one. */
export function SignIn({ refusal }) {
  const field = useRef(null);
  useLayoutEffect(() => field.current.focus(), []);

  async function submit({ key }) {
    await send("GET", "v1/methods", { key: key.trim() });
    leave(key.trim());
  }

  function leave(key) {
    signIn(key);
    if (!refusal) go("#/");
  }

  const forget = html`<button type="button" onClick=${() => leave("")}>Forget my key</button>`;
  return html`
    <div class="narrow stack">
      ${refusal ? html`<h1>Sign in</h1>` : html`<${Heading} title="Sign in" />`}
      <${Card}>
        <${Alert} error=${refusal && hasKey() && "Your key no longer works. It may be revoked."} />
        <p>
          Make a key with <code>safelabel keys create NAME</code>. It needs the scope “read” to look,
          “predict” to predict, and “write” to upload, review and train.
        </p>
        <${Form} submit=${submit} label="Sign in" extra=${hasKey() && forget}>
          <${Field} label="API key" hint="This tab forgets the key when it closes.">
            <input ref=${field} name="key" type="password" autocomplete="off" pattern="[ -~]+" required />
          <//>
        <//>
      <//>
    </div>
  `;
}
