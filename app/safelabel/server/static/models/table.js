import { Badge } from "../components/layout.js";
import { Table } from "../components/table.js";
import { Id } from "../components/values.js";
import { html } from "../core/html.js";
import { modelLink } from "../core/links.js";

const aliases = (model) =>
  Object.entries(model.aliases).map(
    ([alias, version]) => html`<${Badge}>${alias}: ${version}<//> `,
  );

const COLUMNS = [
  {
    title: "Model",
    cell: (model) => html`<a href=${modelLink(model)}><${Id} id=${model.name} /></a>`,
  },
  { title: "Latest version", cell: (model) => model.latest },
  { title: "Aliases", cell: aliases },
];

export const ModelTable = ({ models }) =>
  html`<${Table} label="Models" columns=${COLUMNS} rows=${models.toReversed()} most=${10} empty="No models yet." />`;
