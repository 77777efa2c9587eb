import { Action, Field } from "../components/controls.js";
import { Badge, Card, Folded, Meter } from "../components/layout.js";
import { Message } from "../components/message.js";
import { Table } from "../components/table.js";
import { ClassName, Id } from "../components/values.js";
import { save, send } from "../core/api.js";
import { firstRows } from "../core/csv.js";
import { counted, percent } from "../core/format.js";
import { useKept } from "../core/hooks.js";
import { html } from "../core/html.js";
import { versionLink } from "../core/links.js";
import { plain } from "../core/words.js";
import { useCosts } from "./costs.js";
import { FileTask } from "./file-task.js";
import { TypedRow } from "./typed-row.js";

const ANSWERS_READ = 500;

export function Predict({ version, path }) {
  const [cost, costControls] = useCosts(version);
  const [asked, setAsked] = useKept(`precision ${version.job}`, "");
  // Nobody asks for 1% or less of right answers, so such a number is a share, as the API takes it.
  const precision = asked ? +(asked <= 1 ? +asked : asked / 100).toPrecision(12) : null;
  const terms = { precision, cost };
  const taken = precision === null ? "" : `Taken as ${+(100 * precision).toPrecision(12)}%. `;
  const hint = html`${taken}Answers that fall short are referred to a person. <a href=${versionLink(version, "coverage")}>See how many</a>`;
  return html`
    <${Folded} title="Ask for a precision, or set costs" needed=${asked !== "" || cost.length > 0}>
      <${Card} title="How to decide" hint="For files and typed rows. Left as it is, every row gets its likeliest class.">
        <div class="fields">
          <${Field} label="Precision, in percent" hint=${hint}>
            <input type="number" min="0" max="99.99" step="any" placeholder="such as 95" value=${asked} onInput=${({ target }) => setAsked(target.value)} />
          <//>
        </div>
        ${costControls}
      <//>
    <//>
    <${Card} title="Predict a file">
      <${PredictFile} version=${version} path=${path} terms=${terms} />
    <//>
    <${Card} title="Predict a typed row" hint="An empty field is a missing value.">
      <${TypedRow} version=${version} path=${path} terms=${terms} />
    <//>
  `;
}

/** The file that is saved is the one that is shown, so its rows are logged and counted once. */
function PredictFile({ version, path, terms }) {
  const predict = async (file, query, format) =>
    (await send("POST", `${path}/predict`, { body: file, query: { ...query, format } })).blob();
  async function work(file, request) {
    const csv = await predict(file, request, "csv");
    return { csv, ...(await firstRows(csv, ANSWERS_READ)) };
  }
  function answers({ csv, rows, hasMore }, { file, request }) {
    const stem = `${file.name.replace(/\.[^.]*$/, "")}-predictions`;
    return html`
      <div class="actions">
        <button type="button" class="primary" onClick=${() => save(csv, `${stem}.csv`)}>Download the answers</button>
        <${Action} run=${async () => save(await predict(file, request, "parquet"), `${stem}.parquet`)}>Predict again as Parquet<//>
        <p class="muted" role="status">
          ${hasMore ? `Here are the first ${rows.length} answers. The download has them all.` : `${counted(rows.length, "answer")}.`}
        </p>
      </div>
      <${Answers} rows=${rows} classes=${version.classes} />
    `;
  }
  return html`
    <${FileTask}
      name="predict ${version.job}"
      title="Drop rows to predict here, or choose a file"
      hint="It needs the columns that the model was trained on. Others are passed over."
      hasLabels=${false}
      ...${{ work, terms }}
    >
      ${answers}
    <//>
  `;
}

function Answers({ rows, classes }) {
  const className = (name) => html`<${ClassName} name=${name} classes=${classes} />`;
  const columns = [
    { title: "Row", cell: (row) => html`<${Id} id=${row.id || `Row ${rows.indexOf(row) + 1}`} />` },
    { title: "Predicted", cell: (row) => className(row.label) },
    {
      title: "Probability",
      cell: (row) => html`<${Meter} share=${Number(row[`probability_${row.label}`])} />`,
    },
    rows[0]?.decision && {
      title: "Decision",
      cell: ({ decision }) =>
        html`<${Badge} tone=${decision === "accept" ? "good" : "warn"}>${plain(decision)}<//>`,
    },
    { title: "Twin predicts", cell: (row) => className(row.baseline) },
    {
      title: "Novelty",
      numeric: true,
      cell: ({ novelty }) => percent(novelty ? Number(novelty) : null),
    },
    rows.some((row) => row.warnings) && {
      title: "Warnings",
      wide: true,
      cell: ({ warnings }) => warnings && html`<${Message} text=${warnings} />`,
    },
  ];
  return html`<${Table} label="Answers" columns=${columns} rows=${rows} most=${10} />`;
}
