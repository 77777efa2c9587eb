import { brief, count, counted } from "../core/format.js";
import { html } from "../core/html.js";
import { AXIS_HEIGHT, Axis, Plot } from "./plot.js";

const [HEIGHT, TOP] = [150, 16];
const FLOOR = HEIGHT - AXIS_HEIGHT;
const DIGIT_WIDTH = 7;

/** `edges` has one more number than `counts`, and they are evenly spaced. */
export function Histogram({ title, counts, edges, format = brief, tone = "" }) {
  const tallest = Math.max(...counts, 1);
  const story = (bin) =>
    `${counted(counts[bin], "row")} from ${format(edges[bin])} to ${format(edges[bin + 1])}`;
  const stories = counts.flatMap((rows, bin) => (rows > 0 ? story(bin) : []));

  function draw(width) {
    const step = width / counts.length;
    const allFit = DIGIT_WIDTH * count(tallest).length <= step;
    const bar = (rows, bin) => {
      const height = Math.max(2, ((FLOOR - TOP) * rows) / tallest);
      const [x, y] = [bin * step, FLOOR - height];
      const hasRoom = allFit || bin === counts.indexOf(tallest);
      const margin = (DIGIT_WIDTH * count(rows).length) / 2;
      const middle = Math.min(Math.max(x + step / 2, margin), width - margin);
      return html`
        <rect class=${tone} x=${x + 1} y=${y} width=${step - 2} height=${height} rx="2">
          <title>${story(bin)}</title>
        </rect>
        ${hasRoom && html`<text x=${middle} y=${y - 4} text-anchor="middle">${count(rows)}</text>`}
      `;
    };
    const ticks = [0, counts.length / 2, counts.length].map((at) => [at * step, format(edges[at])]);
    return html`
      ${counts.map((rows, bin) => rows > 0 && bar(rows, bin))}
      <${Axis} y=${FLOOR} ticks=${ticks} title=${title} />
    `;
  }
  return html`<${Plot} label="${title}: ${stories.join(", ")}" height=${HEIGHT}>${draw}<//>`;
}
