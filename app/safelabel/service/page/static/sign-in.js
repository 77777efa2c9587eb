import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";

import { Field, Form } from "./components/controls.js";
import { Alert, Card, Heading } from "./components/layout.js";
import { hasKey, send } from "./core/api.js";
import { html } from "./core/html.js";
import { go } from "./core/router.js";
import { signIn } from "./core/session.js";

/**
 * `refusal` is what brought the user here. The screen that they were on waits behind this one.
 * The link that `serve` prints has a `code` in its query, which is traded for a key.
 */
export function SignIn({ refusal, query: { code } = {} }) {
  const field = useRef(null);
  const [linkFault, setLinkFault] = useState(null);
  useLayoutEffect(() => field.current.focus(), []);
  useEffect(() => void (code && trade()), [code]);

  async function trade() {
    try {
      const answer = await send("POST", "sign-in", { body: { code }, key: null });
      signIn((await answer.json()).key);
    } catch (fault) {
      setLinkFault(fault);
    }
    go(hasKey() ? "#/" : "#/key", { replace: true });
  }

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
        <${Alert} error=${linkFault} />
        <p>
          If you started the service, open the link that it printed, or paste the key that it keeps
          in its home folder, by default in <code>~/.safelabel/key</code>.
        </p>
        <p>
          <code>safelabel keys create NAME</code> makes other keys. One needs the scope “read” to
          look, “predict” to predict, and “write” to upload, review and train.
        </p>
        <${Form} submit=${submit} label="Sign in" extra=${hasKey() && forget}>
          <${Field} label="API key" hint="The browser forgets it when the page's last tab closes.">
            <input ref=${field} name="key" type="password" autocomplete="off" pattern="[ -~]+" required />
          <//>
        <//>
      <//>
    </div>
  `;
}
