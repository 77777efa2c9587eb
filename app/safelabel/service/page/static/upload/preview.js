// A file as the service understood it.

import { ClassCounts } from "../components/classes.js";
import { Select } from "../components/controls.js";
import { Badge, Card, Facts } from "../components/layout.js";
import { Table, useFirst } from "../components/table.js";
import { Id, valueColumns } from "../components/values.js";
import { count } from "../core/format.js";
import { html } from "../core/html.js";
import { plain } from "../core/words.js";
import { TYPES } from "../datasets/column-kinds.js";

const COLUMNS_SHOWN = 40;

/** Of a refused file only the columns are known, and another type may be what it needs. */
export function RowsPreview({ found, chosen, choose, busy }) {
  const { preview, settings, header = [] } = found;
  const roles = new Map([
    [settings.label_column, "Label"],
    [settings.id_column, "Id"],
  ]);
  const keys = [...roles.keys()].filter((name) => found.of.dataset || header.includes(name));
  const others =
    preview?.columns ?? header.filter((name) => !roles.has(name)).map((name) => ({ name }));
  const [shown, more] = useFirst(
    [...keys.map((name) => ({ name })), ...others],
    COLUMNS_SHOWN,
    "columns",
  );
  if (!preview && others.length === 0) return null;

  function typeOf(name) {
    const { type } = shown.find((column) => column.name === name);
    if (roles.has(name)) return html`<${Badge} tone="good">${roles.get(name)}<//>`;
    if (found.of.dataset) return html`<${Badge}>${plain(type)}<//>`;
    return html`
      <${Select}
        class="small"
        aria-label="Type of ${name}"
        options=${type ? TYPES : [["", "Automatic"], ...TYPES]}
        value=${new Map(Object.entries(chosen.types)).get(name) ?? type}
        onChange=${(to) => to && choose({ types: { ...chosen.types, [name]: to } })}
      />
    `;
  }
  const columns = valueColumns(shown).map((column) => ({
    ...column,
    title: html`<span class="typed"><${Id} id=${column.name} />${typeOf(column.name)}</span>`,
  }));
  return html`
    <${Card} title="How it is understood" hint="The first rows, and the type of each column.">
      ${preview && html`<${Counts} ...${preview} />`}
      <${Table} label="First rows" grid busy=${busy} columns=${columns} rows=${preview?.first_rows ?? [{}]} />
      ${more}
    <//>
  `;
}

function Counts({ rows, labeled, unlabeled, classes }) {
  const counts = {
    Rows: rows,
    Labeled: labeled,
    Unlabeled: unlabeled,
    Classes: Object.keys(classes).length,
  };
  return html`
    <${Facts} items=${Object.entries(counts).map(([name, n]) => [name, count(n)])} />
    <${ClassCounts} counts=${classes} />
  `;
}

export function VotesPreview({ found: { preview }, busy }) {
  if (!preview) return null;
  const counts = { Votes: preview.votes, Rows: preview.rows, Annotators: preview.annotators };
  const columns = valueColumns(["id", "annotator", "label"].map((name) => ({ name })));
  return html`
    <${Card} title="How it is understood">
      <${Facts} items=${Object.entries(counts).map(([name, n]) => [name, count(n)])} />
      <${Table} label="First votes" busy=${busy} columns=${columns} rows=${preview.first_rows ?? []} />
    <//>
  `;
}
