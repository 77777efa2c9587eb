// Charts are drawn at their true size, so that their text stays legible on a phone.

import { useLayoutEffect, useRef, useState } from "preact/hooks";

import { html } from "../core/html.js";

export const AXIS_HEIGHT = 38;

/** Maps the range of some values onto [from, to]. */
export function scale(values, from, to) {
  const low = values.reduce((a, b) => Math.min(a, b), Infinity);
  const span = values.reduce((a, b) => Math.max(a, b), -Infinity) - low;
  return (value) => from + (to - from) * (span ? (value - low) / span : 0.5);
}

/** Its child is a function of the width. `label` says what it shows to those who cannot see it. */
export function Plot({ label, height, children, ...rest }) {
  const [element, [width, setWidth]] = [useRef(null), useState(0)];
  useLayoutEffect(() => {
    const observer = new ResizeObserver(([{ contentRect }]) => setWidth(contentRect.width));
    observer.observe(element.current);
    return () => observer.disconnect();
  }, []);
  return html`
    <div ref=${element}>
      <svg class="plot" role="img" aria-label=${label} height=${height} ...${rest}>
        ${width > 0 && children(width)}
      </svg>
    </div>
  `;
}

/** `ticks` holds [x, text], from left to right. */
export function Axis({ y, ticks, title }) {
  const [[left], [right]] = [ticks[0], ticks.at(-1)];
  const anchor = (x) => (x === left ? "start" : x === right ? "end" : "middle");
  return html`
    <line x1=${left} x2=${right} y1=${y} y2=${y} />
    ${ticks.map(([x, text]) => html`<text x=${x} y=${y + 16} text-anchor=${anchor(x)}>${text}</text>`)}
    <text x=${(left + right) / 2} y=${y + 33} text-anchor="middle">${title}</text>
  `;
}
