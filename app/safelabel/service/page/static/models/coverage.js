import { Curve } from "../charts/curve.js";
import { Card, Columns, Loaded, Meter } from "../components/layout.js";
import { Table } from "../components/table.js";
import { ClassName } from "../components/values.js";
import { get } from "../core/api.js";
import { brief, count, percent, range } from "../core/format.js";
import { useLoad } from "../core/hooks.js";
import { html } from "../core/html.js";
import { useCosts } from "./costs.js";

const precise = (share) => `${brief(100 * share)}%`;

/** The ends, and the whole tenths that are clear of them. */
function ticksOf(levels) {
  const [first, last] = [levels[0].precision, levels.at(-1).precision];
  const tenths = [0.6, 0.7, 0.8, 0.9].filter((tenth) => tenth > first + 0.05 && tenth < last - 0.05);
  return [first, ...tenths, last];
}

function condition({ min_probability, labels_needed }) {
  if (min_probability !== null) return `Probability ${percent(min_probability, 1)} or more`;
  return labels_needed
    ? `About ${count(labels_needed)} more labels`
    : "Fewer wrong answers or labels";
}

const LEVELS = [
  { title: "Precision", cell: (level) => html`<strong>${precise(level.precision)}</strong>` },
  { title: "Accepted", numeric: true, cell: (level) => percent(level.share) },
  { title: "90% interval", cell: (level) => (level.share > 0 ? range(level.interval) : "–") },
  { title: "It takes", cell: condition },
];

export function Coverage({ version, path }) {
  const [cost, costControls] = useCosts(version);
  const loaded = useLoad(() => get(`${path}/coverage`, { cost }), [cost.join()]);
  const rate = (share) => (share === null ? "–" : html`<${Meter} share=${share} />`);
  const rates = [
    {
      title: "Class",
      cell: ([name]) => html`<${ClassName} name=${name} classes=${version.classes} />`,
    },
    { title: "Labels", numeric: true, cell: ([, each]) => count(each.labels) },
    { title: "Precision", cell: ([, each]) => rate(each.precision) },
    { title: "Recall", cell: ([, each]) => rate(each.recall) },
  ];
  const screen = ({ labels, items, per_class }) => html`
    <${Card}
      title="How much can go without a person?"
      hint="Ask for a precision when you predict: the share of answers that must be right. The model accepts the rows that it is sure enough of, and refers the rest. This rests on ${count(labels)} held-out labels."
    >
      <${Columns}>
        <${Curve}
          height=${280}
          points=${items.map(({ precision, share, interval }) => ({ x: precision, y: share, interval }))}
          across=${{ title: "Precision asked for", ticks: ticksOf(items), format: precise }}
          up=${{ title: "Rows accepted", ticks: [0, 0.25, 0.5, 0.75, 1], format: percent }}
        />
        <${Table} label="Rows accepted at each precision" columns=${LEVELS} rows=${items} />
      <//>
    <//>
    <${Card} title="Each class" hint="With no row referred. Precision is how often an answer of the class is right, and recall how many of its rows are found.">
      ${costControls}
      <${Table} label="Precision and recall" busy=${loaded.loading} columns=${rates} rows=${Object.entries(per_class)} most=${20} />
    <//>
  `;
  return html`<${Loaded} from=${loaded}>${screen}<//>`;
}
