import { Dropzone } from "./components/dropzone.js";
import { Card, Columns, Heading, Loaded } from "./components/layout.js";
import { Table } from "./components/table.js";
import { Id } from "./components/values.js";
import { get, getAll } from "./core/api.js";
import { count } from "./core/format.js";
import { useLoad } from "./core/hooks.js";
import { html } from "./core/html.js";
import { datasetLink } from "./core/links.js";
import { TrainingTable, whileAnyRuns } from "./jobs/lists.js";
import { ModelTable } from "./models/table.js";
import { offer } from "./upload/waiting.js";

const JOBS_SHOWN = 5;

export function Overview() {
  const jobs = useLoad(() => get("v1/jobs", { limit: JOBS_SHOWN }), [], { every: whileAnyRuns });
  const recent = jobs.data?.items ?? [];
  const statuses = recent.map((job) => job.id + job.status).join();
  const stock = useLoad(
    () => Promise.all([getAll("v1/models"), getAll("v1/datasets")]),
    [statuses],
  );

  const lists = ([models, datasets]) =>
    datasets.length === 0
      ? html`<${FirstSteps} />`
      : html`
          <${Columns}>
            <${Card} title="Models"><${ModelTable} models=${models} /><//>
            <${Card} title="Datasets"><${DatasetTable} datasets=${datasets} /><//>
          <//>
        `;
  const training = html`
    <${Card} title="Recent training" actions=${html`<a href="#/jobs">All jobs</a>`}>
      <${TrainingTable} jobs=${recent} />
    <//>
  `;
  return html`
    <${Heading}
      title="Overview"
      subtitle="Learn from a few labels and many unlabeled rows, and find the wrong labels."
    />
    <${Dropzone}
      title="Drop a table here, or choose a file"
      hint="CSV, Excel, Parquet or JSON, with a label column that may be mostly empty."
      onFiles=${offer}
    />
    <${Loaded} from=${stock}>${lists}<//>
    ${recent.length > 0 && training}
  `;
}

const FirstSteps = () => html`
  <${Card} title="No models yet">
    <ol class="steps">
      <li><strong>Drop a table</strong>You see how it is read before anything is stored.</li>
      <li><strong>Train</strong>The model says whether the unlabeled rows helped it.</li>
      <li><strong>Review and retrain</strong>It flags labels that are worth a second look, and you decide.</li>
    </ol>
  <//>
`;

function DatasetTable({ datasets }) {
  const columns = [
    {
      title: "Dataset",
      cell: ({ name }) => html`<a href=${datasetLink(name)}><${Id} id=${name} /></a>`,
    },
    { title: "Rows", numeric: true, cell: ({ rows }) => count(rows) },
    { title: "Labeled", numeric: true, cell: ({ labeled }) => count(labeled) },
    { title: "Classes", numeric: true, cell: ({ classes }) => count(Object.keys(classes).length) },
  ];
  return html`<${Table} label="Datasets" columns=${columns} rows=${datasets.toReversed()} most=${10} />`;
}
