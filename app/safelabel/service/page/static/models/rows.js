// Every training row's weight and risk.

import { Histogram } from "../charts/histogram.js";
import { Downloads, Field, Search, Select } from "../components/controls.js";
import { Badge, Card, Columns, Empty, Loaded, Meter } from "../components/layout.js";
import { Paged, filterIn } from "../components/paged.js";
import { Table } from "../components/table.js";
import { ClassName, RowName } from "../components/values.js";
import { get } from "../core/api.js";
import { brief, counted, percent } from "../core/format.js";
import { useLoad } from "../core/hooks.js";
import { html } from "../core/html.js";
import { hasText } from "./texts.js";

const SHOWS = {
  "": ["All rows", {}],
  labeled: ["Labeled", { labeled: true }],
  unlabeled: ["Unlabeled", { labeled: false }],
  flagged: ["Flagged", { flagged: true }],
};
const LEAST_RISKS = [
  ["", "Any"],
  ...[0.1, 0.25, 0.5, 0.9].map((risk) => [risk, `${percent(risk)} or more`]),
];
const SORTS = {
  id: "Row",
  label: "Label",
  predicted: "Predicted",
  risk: "Risk",
  weight: "Weight",
  confidence: "Confidence",
  novelty: "Novelty",
  residual: "Residual",
};
const ORDERS = [
  ["", "Riskiest first"],
  ...Object.entries(SORTS).flatMap(([by, title]) => [
    [by, `${title}, rising`],
    [`-${by}`, `${title}, falling`],
  ]),
];
const TENTHS = Array.from({ length: 11 }, (_, tenth) => tenth / 10);

export function sampleColumns(version) {
  const className = (name) => html`<${ClassName} name=${name} classes=${version.classes} />`;
  const mark = ({ confirmed }) => confirmed && html` <${Badge} tone="good">Confirmed<//>`;
  const figure = (by, format) => ({
    by,
    title: SORTS[by],
    numeric: true,
    cell: (row) => format(row[by]),
  });
  return {
    row: {
      by: "id",
      title: "Row",
      wide: hasText(version),
      cell: (row) => html`<${RowName} version=${version} row=${row} />`,
    },
    label: { by: "label", title: "Label", cell: (row) => [className(row.label), mark(row)] },
    suggested: {
      title: "Suggested",
      cell: (row) => (row.suggested === row.label ? "" : className(row.suggested)),
    },
    predicted: { by: "predicted", title: "Predicted", cell: (row) => className(row.predicted) },
    risk: {
      by: "risk",
      title: "Risk",
      cell: (row) => html`<${Meter} share=${row.risk} tone=${row.flagged ? "risk" : "twin"} />`,
    },
    weight: figure("weight", brief),
    confidence: figure("confidence", percent),
    novelty: figure("novelty", percent),
    residual: figure("residual", brief),
  };
}

export const Rows = ({ version, path, query }) => html`
  <${Columns}>
    <${Weights} version=${version} path=${path} />
    <${Card} title="Risks" hint="With a label, the chance that it is wrong. Without, how far the model and its twin disagree.">
      <${ByLabeling} ...${version.risk_histogram} edges=${TENTHS} of="Risk" format=${(risk) => percent(risk)} />
    <//>
  <//>
  <${Samples} version=${version} path=${path} query=${query} />
`;

function Weights({ version, path }) {
  const plot = (weights) =>
    weights.edges.length > 0
      ? html`<${ByLabeling} ...${weights} of="Weight" />`
      : html`<${Empty}>The method ${version.method} gives no weights.<//>`;
  return html`
    <${Card} title="Weights" hint="How far the fit trusted each row. A low weight keeps a row from doing harm, and 0 leaves it out.">
      <${Loaded} from=${useLoad(() => get(`${path}/weights`), [path])}>${plot}<//>
    <//>
  `;
}

function ByLabeling({ of, labeled, unlabeled, edges, format }) {
  const histogram = (counts, kind, tone) =>
    counts.some(Boolean) &&
    html`<${Histogram} title="${of} of ${kind} rows" ...${{ counts, edges, format, tone }} />`;
  return html`<div class="pair">${histogram(labeled, "labeled")}${histogram(unlabeled, "unlabeled", "twin")}</div>`;
}

function Samples({ version, path, query }) {
  const { search, label, predicted, min_risk, sort, show = "" } = query;
  const wanted = { search, label, predicted, min_risk, sort, ...SHOWS[show]?.[1] };
  const filter = filterIn(query);
  const classes = [["", "Any"], ...version.classes];
  const select = (title, name, options) =>
    html`<${Field} label=${title}><${Select} ...${filter(name)} options=${options} /><//>`;

  const { suggested, ...shown } = sampleColumns(version);
  const given = shown.label.cell;
  shown.label.cell = (row) => [
    given(row),
    row.labeled && row.flagged && html`<p class="hint">Suggested: ${suggested.cell(row)}</p>`,
  ];
  const columns = Object.values(shown).map(({ by, ...column }) => ({
    ...column,
    sorted: sort === by ? "ascending" : sort === `-${by}` ? "descending" : null,
    onSort: () => filter("sort").onChange(sort === by ? `-${by}` : by),
  }));
  const table = (rows, { data, loading }) => html`
    <p class="muted" role="status">${counted(data.total, "row")}</p>
    <${Table} label="Rows" busy=${loading} columns=${columns} rows=${rows} rowKey=${(row) => row.id} empty="No row passes these filters." />
  `;
  const name = `${version.model}-v${version.version}-rows`;
  return html`
    <${Card}
      title="Rows"
      hint="Confidence is the probability of the prediction, without the row's own label. Novelty is how unlike the labeled classes a row is."
      actions=${html`<${Downloads} path="${path}/samples" name=${name} query=${wanted} />`}
    >
      <div class="inline">
        <${Field} label="Search"><${Search} ...${filter("search")} placeholder="Id, class or text" /><//>
        ${select(
          "Show",
          "show",
          Object.entries(SHOWS).map(([key, [title]]) => [key, title]),
        )}
        ${select("Label", "label", classes)} ${select("Predicted", "predicted", classes)}
        ${select("Risk", "min_risk", LEAST_RISKS)} ${select("Order", "sort", ORDERS)}
      </div>
      <${Paged} path="${path}/samples" query=${{ ...wanted, values: true }}>${table}<//>
    <//>
  `;
}
