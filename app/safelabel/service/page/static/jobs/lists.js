import { Action, Ask, Field, Select } from "../components/controls.js";
import { Card, Heading, Meter } from "../components/layout.js";
import { Message } from "../components/message.js";
import { Paged } from "../components/paged.js";
import { Table } from "../components/table.js";
import { Id } from "../components/values.js";
import { post, remove } from "../core/api.js";
import { counted, percent, when } from "../core/format.js";
import { html } from "../core/html.js";
import { HOME_TRAIL, comparisonLink, datasetLink, jobLink, versionLink } from "../core/links.js";
import { setQuery } from "../core/router.js";
import { plain } from "../core/words.js";
import { Status, isActive } from "./state.js";

const STATUSES = ["queued", "running", "succeeded", "failed", "cancelled"];
const METHODS_NAMED = 4;

export const whileAnyRuns = (page) => (page?.items.some(isActive) ? 1000 : 5000);

export function JobsScreen({ query: { status } }) {
  const options = [["", "Any"], ...STATUSES.map((each) => [each, plain(each)])];
  const filter = (to) => setQuery({ status: to, page: null, comparisons: null });
  return html`
    <${Heading} title="Jobs" trail=${HOME_TRAIL}>
      <${Field} label="Status"><${Select} options=${options} value=${status} onChange=${filter} /><//>
    <//>
    <${Card} title="Training">
      <${Paged} path="v1/jobs" query=${{ status }} size=${15} every=${whileAnyRuns}>
        ${(jobs, { reload }) => html`<${TrainingTable} jobs=${jobs} onChange=${reload} />`}
      <//>
    <//>
    <${Comparisons} query=${{ status }} />
  `;
}

export function TrainingTable({ jobs, onChange }) {
  const name = (job) =>
    html`<a href=${job.version ? versionLink(job) : jobLink(job)}><${Id} id=${job.model} /></a>`;
  const result = ({ version, promotion }) =>
    version ? [`Version ${version}`, promotion?.detail].filter(Boolean).join(". ") : "";
  const columns = [
    { title: "Model", cell: name },
    { title: "Method", cell: (job) => job.method },
    ...stateColumns("v1/jobs", result, onChange),
  ];
  return html`<${Table} label="Training jobs" columns=${columns} rows=${jobs} rowKey=${(job) => job.id} empty="None." />`;
}

export function Comparisons({ query }) {
  const names = ({ methods }) =>
    methods.length > METHODS_NAMED ? counted(methods.length, "method") : methods.join(", ");
  function result({ findings }) {
    const best = findings?.results[0];
    return best ? `${best.method} leads with ${percent(best.accuracy, 1)}.` : "";
  }
  function table(jobs, { reload }) {
    const columns = [
      { title: "Methods", cell: (job) => html`<a href=${comparisonLink(job)}>${names(job)}</a>` },
      ...stateColumns("v1/comparisons", result, reload),
    ];
    return html`<${Table} label="Comparisons" columns=${columns} rows=${jobs} rowKey=${(job) => job.id} empty="None." />`;
  }
  return html`
    <${Card} title="Comparisons of methods">
      <${Paged} path="v1/comparisons" name="comparisons" query=${query} size=${15} every=${whileAnyRuns}>${table}<//>
    <//>
  `;
}

/** With `onChange`, a job can be cancelled or deleted. */
function stateColumns(path, resultOf, onChange) {
  function result(job) {
    if (job.status === "running") return html`<${Meter} share=${job.progress} />`;
    return job.error ? html`<${Message} text=${job.error} />` : resultOf(job);
  }
  const control = (job) =>
    isActive(job)
      ? html`<${Action} class="small" run=${() => post(`${path}/${job.id}/cancel`).then(onChange)}>Cancel<//>`
      : html`
          <${Ask} small danger label="Delete" title="Delete this job?" submit=${() => remove(`${path}/${job.id}`).then(onChange)}>
            <p>${job.version ? "The version that it made stays." : "What it found or reported goes with it."}</p>
          <//>
        `;
  return [
    {
      title: "Dataset",
      cell: ({ dataset }) => html`<a href=${datasetLink(dataset)}><${Id} id=${dataset} /></a>`,
    },
    { title: "Status", cell: (job) => html`<${Status} job=${job} />` },
    { title: "Result", wide: true, cell: result },
    { title: "Submitted", cell: (job) => when(job.created_at) },
    onChange && {
      title: "Actions",
      hideTitle: true,
      cell: (job) => html`<div class="actions">${control(job)}</div>`,
    },
  ];
}
