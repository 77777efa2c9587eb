import { count } from "../core/format.js";
import { html } from "../core/html.js";
import { useFirst } from "./table.js";
import { ClassName } from "./values.js";

/** `counts` holds the labels of each class. */
export function ClassCounts({ counts }) {
  const classes = Object.keys(counts).sort();
  const [shown, more] = useFirst(classes, 24, "classes");
  const chip = (name) => html`
    <li><${ClassName} name=${name} classes=${classes} /> <span class="tally">${count(counts[name])}</span></li>
  `;
  return (
    classes.length > 0 &&
    html`<ul class="chips" aria-label="Classes">${shown.map(chip)}</ul>${more}`
  );
}
