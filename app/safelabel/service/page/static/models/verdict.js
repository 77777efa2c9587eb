// A model against its twin, on held-out labels or on a test file.

import { Card, Meter, Notes } from "../components/layout.js";
import { Table } from "../components/table.js";
import { ClassName } from "../components/values.js";
import { count, percent, points } from "../core/format.js";
import { html } from "../core/html.js";

const VERDICTS = {
  helped: ["The unlabeled rows helped", "The model beats its twin by more than chance explains."],
  no_evidence: [
    "No clear sign that the unlabeled rows helped",
    "There may be a gain, but these labels are too few, or the gain too small, to show it.",
  ],
  hurt: ["The unlabeled rows hurt", "The model trails its twin by more than chance explains."],
  fell_back: [
    "The unlabeled rows were set aside",
    "They did no good on held-out labels, so the model is its supervised twin.",
  ],
  not_evaluated: ["No label could judge the model", ""],
};

export function Verdict({ safety, notes }) {
  const {
    verdict,
    accuracy,
    baseline_accuracy,
    gain_interval: [low, high],
  } = safety;
  const isSupervised = verdict === "no_evidence" && low === high;
  const [title, meaning] = isSupervised ? ["A supervised model"] : VERDICTS[verdict];
  return html`
    <${Card} class="verdict ${verdict === "helped" ? "good" : ""}" title=${title}>
      <p hidden=${verdict === "not_evaluated"}>
        It matches ${percent(accuracy)} of held-out labels, wrong ones included. Its twin, trained on
        the labeled rows alone, matches ${percent(baseline_accuracy)}.
      </p>
      ${low < high && meaning && html`<p class="muted">The gain is between ${points(low)} and ${points(high)} points. ${meaning}</p>`}
      <${Notes} notes=${notes} />
    <//>
  `;
}

/** The classes come weakest first. */
export function Scores({ safety, classes }) {
  const perClass = Object.entries(safety.per_class)
    .map(([name, score]) => ({
      ...score,
      title: html`<${ClassName} name=${name} classes=${classes} />`,
    }))
    .sort((a, b) => a.accuracy - b.accuracy);
  const rows = [
    {
      ...safety,
      title: html`<strong>All</strong>`,
      labels: perClass.reduce((sum, each) => sum + each.labels, 0),
    },
    {
      title: html`<strong>Mean of the classes</strong>`,
      accuracy: safety.balanced_accuracy,
      baseline_accuracy: safety.baseline_balanced_accuracy,
    },
    ...perClass,
  ];
  const columns = [
    { title: "Class", cell: (row) => row.title },
    {
      title: "Labels",
      numeric: true,
      cell: (row) => (row.labels == null ? "" : count(row.labels)),
    },
    { title: "Model", cell: (row) => html`<${Meter} share=${row.accuracy} />` },
    { title: "Twin", cell: (row) => html`<${Meter} share=${row.baseline_accuracy} tone="twin" />` },
  ];
  return html`<${Table} label="Accuracy by class" columns=${columns} rows=${rows} most=${10} />`;
}
