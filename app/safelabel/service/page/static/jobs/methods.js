// A method's parameters as the fields of a form, from its JSON Schema.

import { Field, Select } from "../components/controls.js";
import { Message } from "../components/message.js";
import { html } from "../core/html.js";

const fieldName = (method, param) => `${method.name}.${param}`;
const parametersOf = (method) => Object.entries(method.params.properties);
const choicesOf = (schema) => (schema.type === "boolean" ? ["true", "false"] : schema.enum);

export const ParamFields = ({ method, given = {} }) =>
  parametersOf(method).map(([param, schema]) => {
    const [name, choices] = [fieldName(method, param), choicesOf(schema)];
    const [initial, usual] = [
      String(given[param] ?? ""),
      `Default: ${schema.default ?? "chosen for you"}`,
    ];
    const control = choices
      ? html`<${Select} name=${name} options=${[["", usual], ...choices]} initial=${initial} />`
      : html`<input name=${name} type="number" step="any" placeholder=${usual} defaultValue=${initial} />`;
    const hint = schema.description && html`<${Message} text=${schema.description} />`;
    return html`<${Field} label=${param} hint=${hint}>${control}<//>`;
  });

/** Those that were filled in. */
export function paramsFrom(fields, method) {
  const given = parametersOf(method).flatMap(([param, schema]) => {
    const text = fields[fieldName(method, param)];
    if (!text) return [];
    return [
      [param, schema.enum ? text : schema.type === "boolean" ? text === "true" : Number(text)],
    ];
  });
  return Object.fromEntries(given);
}

export const SeedField = ({ initial = 0 }) => html`
  <${Field} label="Seed" hint="The same seed gives the same result.">
    <input name="seed" type="number" min="0" defaultValue=${initial} />
  <//>
`;
