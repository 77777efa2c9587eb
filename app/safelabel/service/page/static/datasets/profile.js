import { useState } from "preact/hooks";

import { Field, Form, Select } from "../components/controls.js";
import { Badge, Card, Facts, Loaded, Notes } from "../components/layout.js";
import { Table } from "../components/table.js";
import { Id } from "../components/values.js";
import { get, patch } from "../core/api.js";
import { count, percent } from "../core/format.js";
import { useLoad } from "../core/hooks.js";
import { html } from "../core/html.js";
import { datasetLink } from "../core/links.js";
import { announce } from "../core/news.js";
import { ROLE_FIELDS, TYPES } from "./column-kinds.js";

export function Profile({ dataset, path, reload }) {
  const loaded = useLoad(() => get(`${path}/profile`), [dataset]);
  return html`
    <${Loaded} from=${loaded}>
      ${(profile) => html`
        <${Findings} dataset=${dataset} ...${profile} />
        <${ColumnTypes} dataset=${dataset} path=${path} columns=${profile.columns} onSaved=${reload} />
      `}
    <//>
  `;
}

function Findings({
  dataset,
  duplicate_rows,
  conflicting_rows,
  conflicts,
  labeled_shift: shift,
  notes,
}) {
  const rowLink = (id) =>
    html`<a href=${datasetLink(dataset.name, "rows", { id })}><${Id} id=${id} /></a>`;
  const facts = [
    ["Rows that repeat another", count(duplicate_rows)],
    ["Identical rows with other labels", count(conflicting_rows)],
    shift && ["Labeled rows, beside the unlabeled", shift.differs ? "Differ" : "Look alike"],
  ];
  const shifted =
    shift?.differs &&
    `The labeled rows are no random sample: they differ${shift.columns.length ? ` in ${shift.columns.join(", ")}` : ""}.`;
  const members = ({ ids, labels }) => html`
    <ul class="chips">${ids.map((id, at) => html`<li>${rowLink(id)}: <${Id} id=${labels[at]} /></li>`)}</ul>
  `;
  const columns = [
    { title: "Identical rows, and their labels", cell: members },
    { title: "Rows", numeric: true, cell: ({ rows }) => count(rows) },
  ];
  const isolated =
    shift?.ids.length > 0 &&
    html`
    <details>
      <summary>Labeled rows that are far from every unlabeled row</summary>
      <ul class="chips">${shift.ids.map((id) => html`<li>${rowLink(id)}</li>`)}</ul>
    </details>
  `;
  return html`
    <${Card} title="Before you train">
      <${Facts} items=${facts} />
      <${Notes} notes=${shifted ? [shifted, ...notes] : notes} />
      <${Table} label="Conflicting labels" columns=${columns} rows=${conflicts} most=${5} />
      ${isolated}
    <//>
  `;
}

function ColumnTypes({ dataset, path, columns, onSaved }) {
  const [types, setTypes] = useState(new Map());
  async function submit({ group, time }) {
    const roles = { group_column: group || null, time_column: time || null };
    await patch(path, { ...roles, columns: Object.fromEntries(types) });
    setTypes(new Map());
    announce("The columns are saved. The next version will be trained on them.");
    onSaved();
  }
  const typeOf = ({ name, type }) => html`
    <${Select}
      class="small"
      aria-label="Type of ${name}"
      options=${TYPES}
      value=${types.get(name) ?? type}
      onChange=${(to) => setTypes(new Map(types).set(name, to))}
    />
  `;
  const table = [
    { title: "Column", cell: ({ name }) => html`<${Id} id=${name} />` },
    { title: "Type", cell: typeOf },
    { title: "Missing", numeric: true, cell: ({ missing }) => percent(missing, 1) },
    { title: "Distinct", numeric: true, cell: ({ distinct }) => count(distinct) },
    {
      title: "Learned from",
      cell: ({ used }) => html`<${Badge} tone=${used ? "good" : "warn"}>${used ? "Yes" : "No"}<//>`,
    },
  ];
  const options = [["", "None"], ...columns.map(({ name }) => name)];
  const role = (name) => html`
    <${Field} ...${ROLE_FIELDS[name]}>
      <${Select} name=${name} options=${options} initial=${dataset[`${name}_column`]} />
    <//>
  `;
  return html`
    <${Card} title="Column types" hint="Its ids are in “${dataset.id_column}”, and its labels in “${dataset.label_column}”.">
      <${Form} submit=${submit} label="Save the columns">
        <${Table} label="Columns" columns=${table} rows=${columns} most=${40} empty="The first file will settle them." />
        <div class="fields">${["group", "time"].map(role)}</div>
      <//>
    <//>
  `;
}
