import { Field, Form, Select } from "../components/controls.js";
import { Folded } from "../components/layout.js";
import { Id } from "../components/values.js";
import { useKept } from "../core/hooks.js";
import { html } from "../core/html.js";

/** The API's `cost` values for a version, and the controls for them. Its tabs share them. */
export function useCosts(version) {
  const [costs, setCosts] = useKept(`costs ${version.job}`, []);
  const without = (name) => costs.filter(([each]) => each !== name);
  const chip = ([name, cost]) => html`
    <li>
      <${Id} id=${name} />: ${cost} times
      <button type="button" class="small quiet" aria-label="Remove the cost of ${name}" onClick=${() => setCosts(without(name))}>×</button>
    </li>
  `;
  const controls = html`
    <${Folded} title="Some mistakes cost more" needed=${costs.length > 0}>
      <div class="stack">
        <${Form} inline look="" label="Set the cost" submit=${({ name, cost }) => setCosts([...without(name), [name, cost]])}>
          <${Field} label="Missing the class"><${Select} name="name" options=${version.classes} /><//>
          <${Field} label="Costs this many other mistakes"><input name="cost" type="number" step="any" min="0.000000001" defaultValue="10" required /><//>
        <//>
        ${costs.length > 0 && html`<ul class="chips">${costs.map(chip)}</ul>`}
      </div>
    <//>
  `;
  return [costs.map((pair) => pair.join(":")), controls];
}
