import { useMemo, useState } from "preact/hooks";

import { useFirst } from "../components/table.js";
import { ClassName, markOf } from "../components/values.js";
import { percent } from "../core/format.js";
import { html } from "../core/html.js";
import { wordsFor } from "../core/words.js";
import { Plot, scale } from "./plot.js";

const [HEIGHT, INSET, REACH] = [340, 12, 14];
const RADII = { unlabeled: 2.4, labeled: 4.2, flagged: 5 };

const kindOf = (row) => (!row.labeled ? "unlabeled" : row.flagged ? "flagged" : "labeled");
const classOf = (row) => row.label ?? row.predicted;

/** A class has its own colour and shape, and its button in the legend singles it out. */
export function RowMap({ rows, classes, onPick }) {
  const [only, setOnly] = useState(null);
  const [listed, more] = useFirst(classes, 24, "classes");
  const entry = (name) => html`
    <button
      type="button"
      class="small quiet"
      aria-pressed=${name === only}
      onClick=${() => setOnly(name === only ? null : name)}
    >
      <${ClassName} name=${name} classes=${classes} />
    </button>
  `;
  return html`
    <${Plot} label="Map of the rows. The tab Rows lists them." height=${HEIGHT}>
      ${(width) => html`<${Marks} ...${{ rows, classes, only, width, onPick }} />`}
    <//>
    <div class="legend" role="group" aria-label="Single out a class">${listed.map(entry)}</div>
    ${more}
  `;
}

function Marks({ rows, classes, only, width, onPick }) {
  const [near, setNear] = useState(null);
  const { placed, marks } = useMemo(() => layOut(rows, classes, only, width), [rows, only, width]);

  // The marks are too small to aim at, so the pointer takes the nearest.
  function nearest({ currentTarget, clientX, clientY }) {
    const { left, top } = currentTarget.getBoundingClientRect();
    const distance = ({ x, y }) => Math.hypot(left + x - clientX, top + y - clientY);
    const within = placed.filter((row) => !row.isFaded && distance(row) < REACH);
    return within.sort((a, b) => distance(a) - distance(b))[0];
  }
  return html`
    ${marks}
    ${near && html`<circle class="near" cx=${near.x} cy=${near.y} r="9" />`}
    <rect
      class="pane ${near ? "picking" : ""}"
      width=${width}
      height=${HEIGHT}
      onPointerMove=${(event) => setNear(nearest(event))}
      onPointerLeave=${() => setNear(null)}
      onClick=${(event) => nearest(event) && onPick(nearest(event))}
    >
      <title>${near && story(near)}</title>
    </rect>
  `;
}

const story = ({ id, labeled, label, predicted, risk }) =>
  `${id}: ${label ?? "no label"}, predicted ${predicted}, ${wordsFor({ labeled }).measure.toLowerCase()} ${percent(risk)}`;

function layOut(rows, classes, only, width) {
  const along = (axis, from, to) =>
    scale(
      rows.map((row) => row[axis]),
      from,
      to,
    );
  const [x, y] = [along("x", INSET, width - INSET), along("y", HEIGHT - INSET, INSET)];
  const placed = rows
    .map((row) => ({
      ...row,
      x: x(row.x),
      y: y(row.y),
      isFaded: only !== null && classOf(row) !== only,
    }))
    .sort((a, b) => b.isFaded - a.isFaded || RADII[kindOf(a)] - RADII[kindOf(b)]);
  const mark = (row) => html`
    <path
      class=${row.isFaded ? "faded" : kindOf(row)}
      transform="translate(${row.x} ${row.y}) scale(${RADII[kindOf(row)]})"
      ...${markOf(classes.indexOf(classOf(row)))}
    />
  `;
  return { placed, marks: html`<g class="marks">${placed.map(mark)}</g>` };
}
