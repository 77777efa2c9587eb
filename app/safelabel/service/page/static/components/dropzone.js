import { useState } from "preact/hooks";

import { useWindowEvent } from "../core/hooks.js";
import { html } from "../core/html.js";

/** A screen has at most one, since it takes a drop anywhere in the window. */
export function Dropzone({ title, hint, onFiles, multiple = true, compact }) {
  const [isOver, setOver] = useState(false);
  const take = ([...files]) => files.length > 0 && onFiles(files);
  useWindowEvent("dragover", ({ dataTransfer }) => setOver(dataTransfer.types.includes("Files")));
  useWindowEvent("dragleave", () => setOver(false));
  useWindowEvent("drop", ({ dataTransfer }) => {
    setOver(false);
    take(dataTransfer.files);
  });
  function onChange({ target }) {
    take(target.files);
    target.value = ""; // so that the same file, once mended, can be chosen again
  }
  return html`
    <label class="dropzone ${compact ? "compact" : ""} ${isOver ? "over" : ""}">
      <input type="file" class="visually-hidden" multiple=${multiple} onChange=${onChange} />
      <strong>${title}</strong>
      ${hint && html`<span>${hint}</span>`}
    </label>
  `;
}

/** The browser would leave the page to open a file that is dropped on it. */
export function holdDrops() {
  for (const type of ["dragover", "drop"]) {
    addEventListener(type, (event) => {
      if (event.dataTransfer.types.includes("Files")) event.preventDefault();
    });
  }
}
