import { Curve } from "../charts/curve.js";
import { Card } from "../components/layout.js";
import { Table } from "../components/table.js";
import { Id } from "../components/values.js";
import { html } from "../core/html.js";

const STOPS = {
  converged: "The fit stopped because its objective no longer fell.",
  iteration_limit: "The fit stopped at its limit of iterations.",
  closed_form: "This method is solved exactly, in one step.",
};

const COLUMNS = [
  { title: "Setting", cell: ([name]) => html`<${Id} id=${name} />` },
  { title: "Value", cell: ([, value]) => worded(value) },
];

function worded(value) {
  if (typeof value === "number")
    return String(Number.isInteger(value) ? value : +value.toPrecision(4));
  if (Array.isArray(value)) return value.map(worded).join(", ");
  if (value === null || typeof value !== "object") return String(value ?? "–");
  return Object.entries(value)
    .map(([name, part]) => `${name}: ${worded(part)}`)
    .join("; ");
}

export function Making({ convergence: { objective, stopped }, params, ...version }) {
  const settings = Object.entries({
    Method: version.method,
    Seed: version.seed,
    "Group column": version.group_column,
    "Time column": version.time_column,
    "Text encoder": version.text_encoder?.name,
    ...params,
    Columns: version.columns.map(({ name }) => name),
    Software: version.software,
  }).filter(([, value]) => value != null);
  const hasFallen = objective.length > 2 && worded(objective[0]) !== worded(objective.at(-1));
  const curve = () => html`
    <${Curve}
      points=${objective.map((y, step) => ({ x: step + 1, y }))}
      across=${{ title: "Iteration", ticks: [1, objective.length], format: String }}
      up=${{ title: "Objective", ticks: [Math.min(...objective), Math.max(...objective)], format: (y) => y.toPrecision(4) }}
    />
  `;
  return html`
    <${Card} title="How it was fitted" hint=${STOPS[stopped]}>
      ${hasFallen && curve()}
      <${Table} label="Settings" columns=${COLUMNS} rows=${settings} most=${hasFallen ? 2 : 5} />
    <//>
  `;
}
