import { useState } from "preact/hooks";

import { Ask, Field } from "../components/controls.js";
import { Card, Notice } from "../components/layout.js";
import { Paged } from "../components/paged.js";
import { Table } from "../components/table.js";
import { post, remove } from "../core/api.js";
import { count, counted, when } from "../core/format.js";
import { useGo, useKept } from "../core/hooks.js";
import { html } from "../core/html.js";
import { versionLink } from "../core/links.js";
import { announce } from "../core/news.js";

const TRAIL = [
  { title: "Erased", cell: (erasure) => when(erasure.erased_at) },
  { title: "By", cell: (erasure) => erasure.erased_by },
  { title: "Rows", numeric: true, cell: (erasure) => count(erasure.rows) },
];

export function Erase({ dataset, path, reload }) {
  const go = useGo();
  const [text, setText] = useState("");
  const [outcome, setOutcome] = useKept(`erased ${dataset.name} ${dataset.created_at}`);
  const ids = [...new Set(text.split("\n").map((line) => line.trim()))].filter(Boolean);

  async function erase() {
    setOutcome(await post(`${path}/erasures`, { ids }));
    setText("");
    reload();
  }
  async function deleteDataset() {
    await remove(path);
    go("#/", { replace: true });
    announce(`The dataset ${dataset.name} is deleted.`);
  }
  return html`
    <${Card} title="Erase rows" hint="For good, from the files, votes, reviews, every version's rows and the log of predictions.">
      <${Field} label="Ids, one a line">
        <textarea rows="4" value=${text} onInput=${({ target }) => setText(target.value)} />
      <//>
      <div class="actions">
        <${Ask} danger label="Erase" title="Erase ${counted(ids.length, "row")}?" disabled=${ids.length === 0} submit=${erase}>
          <p>This cannot be undone.</p>
        <//>
      </div>
      ${outcome && html`<${Outcome} ...${outcome} />`}
      <${Paged} path="${path}/erasures" size=${10} stamp=${dataset}>
        ${(rows) => html`<${Table} label="Erasures" columns=${TRAIL} rows=${rows} />`}
      <//>
    <//>
    <${Card} title="Delete the dataset" hint="Its models have to be deleted first.">
      <div class="actions">
        <${Ask} danger label="Delete the dataset" title="Delete ${dataset.name}?" submit=${deleteDataset}>
          <p>Its ${counted(dataset.rows, "row")} go, with all votes and reviews. This cannot be undone.</p>
        <//>
      </div>
    <//>
  `;
}

function Outcome({ rows, unknown, datasets, versions, remains }) {
  const link = (each) =>
    html`<a href=${versionLink(each, "versions")}>${each.model}, version ${each.version}</a>`;
  return html`
    <${Notice} tone="good">
      <p>Erased ${counted(rows, "row")}. ${unknown.length > 0 && `The dataset did not have: ${unknown.join(", ")}.`}</p>
      ${datasets.length > 0 && html`<p>They were also erased from: ${datasets.join(", ")}.</p>`}
      ${remains && html`<p>${remains}</p>`}
    <//>
    ${
      versions.length > 0 &&
      html`
      <${Notice} tone="warn">
        <p>These models still hold features of erased rows. Retrain, and then delete them.</p>
        ${versions.map(link)}
      <//>
    `
    }
  `;
}
