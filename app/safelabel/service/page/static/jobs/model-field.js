import { useId } from "preact/hooks";

import { Field, NameInput, Suggestions } from "../components/controls.js";
import { html } from "../core/html.js";

/** It says what training under the name would do. `own` are the dataset's among all `models`. */
export function ModelField({ models, own, value, onChange }) {
  const list = useId();
  const isNamed = ({ name }) => name === value;
  const hint = own.some(isNamed)
    ? "This makes its next version."
    : models.some(isNamed)
      ? "Careful: this makes the next version of a model that was trained on other data."
      : "This starts a new model.";
  return html`
    <${Field} label="Model" hint=${hint}>
      <${NameInput} list=${list} value=${value} onInput=${({ target }) => onChange(target.value)} />
    <//>
    <${Suggestions} id=${list} values=${own.map(({ name }) => name)} />
  `;
}
