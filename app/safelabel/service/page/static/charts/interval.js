import { html } from "../core/html.js";
import { scale } from "./plot.js";

/** Gives a function that draws a value and its interval, each on the scale of all `intervals`. */
export function intervalPlot(intervals, reference) {
  const x = scale([reference, ...intervals.flat()], 3, 97);
  const at = (value) => `${x(value)}%`;
  return (value, [low, high], tone) => html`
    <svg class="interval ${tone}" aria-hidden="true">
      <line class="reference" x1=${at(reference)} x2=${at(reference)} y2="100%" />
      <line x1=${at(low)} x2=${at(high)} y1="50%" y2="50%" />
      <circle cx=${at(value)} cy="50%" r="4" />
    </svg>
  `;
}
