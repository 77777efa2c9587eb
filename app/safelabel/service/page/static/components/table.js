import { useState } from "preact/hooks";

import { count } from "../core/format.js";
import { html } from "../core/html.js";
import { Empty } from "./layout.js";

const MOST_COLUMNS_ON_A_PHONE = 3;

/**
 * A column is {title, cell, numeric, wide, hideTitle, sorted, onSort}, and false ones are skipped.
 * On a phone each row of a broad table becomes a block, unless it must stay a `grid`.
 * Of more rows than `most`, the rest are shown on request.
 */
export function Table({ label, columns: given, rows, rowKey, empty, grid, busy, most }) {
  const [shown, more] = useFirst(rows, most, "rows");
  if (rows.length === 0) return empty ? html`<${Empty}>${empty}<//>` : null;
  const columns = given.filter(Boolean);
  const look = ({ numeric, wide }) => (numeric ? "numeric" : wide ? "wide" : null);
  const head = (column) => html`
    <th scope="col" class=${look(column)} aria-sort=${column.sorted}>
      <${Title} ...${column} />
    </th>
  `;
  function body(row, column) {
    const content = column.cell(row);
    const title = column.hideTitle ? null : column.title;
    return html`<td class=${look(column)} data-title=${title}>${content === "" ? null : content}</td>`;
  }
  const line = (row) =>
    html`<tr key=${rowKey?.(row)}>
      ${columns.map((column) => body(row, column))}
    </tr>`;
  const isBroad = columns.length > MOST_COLUMNS_ON_A_PHONE || columns.some(({ wide }) => wide);
  return html`
    <div class="scroll" role="group" aria-label=${label} aria-busy=${busy} tabindex="0">
      <table class=${grid ? "grid" : isBroad ? "stacks" : null} aria-label=${label}>
        <thead>
          <tr>
            ${columns.map(head)}
          </tr>
        </thead>
        <tbody>
          ${shown.map(line)}
        </tbody>
      </table>
    </div>
    ${more}
  `;
}

/** The start of a long list, and a line that says so and offers more. */
export function useFirst(items, most = Infinity, noun = "") {
  const [limit, setLimit] = useState(most);
  const more = html`
    <p class="actions muted">
      The first ${count(limit)} of ${count(items.length)} ${noun}.
      <button type="button" class="small" onClick=${() => setLimit(5 * limit)}>Show more</button>
    </p>
  `;
  return [items.slice(0, limit), items.length > limit && more];
}

function Title({ title, hideTitle, onSort }) {
  if (onSort) return html`<button type="button" onClick=${onSort}>${title}</button>`;
  return hideTitle ? html`<span class="visually-hidden">${title}</span>` : title;
}
