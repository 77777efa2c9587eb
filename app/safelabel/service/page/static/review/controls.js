// The buttons, fields and keys that decide the row on screen.

import { useId, useRef } from "preact/hooks";

import { Field } from "../components/controls.js";
import { ClassName } from "../components/values.js";
import { html } from "../core/html.js";
import { ClassPicker, digitKeys } from "./class-picker.js";
import { suggestionFor } from "./evidence.js";
import { useKeyboard, useShortcuts } from "./keys.js";

const NO_ROW = "No row is open. Press Esc to leave this field.";

const Key = ({ name }) => html`<kbd aria-hidden="true">${name}</kbd>`;

/** A held Enter would click again and again, and so would Space after a click with the mouse. */
export const KeyButton = ({ shortcut, children, ...rest }) => html`
  <button
    type="button"
    aria-keyshortcuts=${shortcut}
    onKeyDown=${(event) => event.repeat && event.key === "Enter" && event.preventDefault()}
    onMouseUp=${({ currentTarget }) => currentTarget.blur()}
    ...${rest}
  >
    <span>${children}</span><${Key} name=${shortcut} />
  </button>
`;

function leaveOnEnter(event) {
  if (event.isComposing || !["Enter", "Escape"].includes(event.key)) return;
  event.target.blur();
}

/** The version's, and then those that reviews have made since. */
function classesOf(ledger) {
  const given = ledger.rows().flatMap((id) => ledger.of(id).fresh.map(({ label }) => label));
  return [...new Set([...ledger.version.classes, ...given.filter((label) => label != null)])];
}

/** The fields stay even without a row, or what is typed into them would run as shortcuts. */
export function Controls({ ledger, deciding, id, row }) {
  const [picker, note, noteId] = [useRef(null), useRef(null), useId()];
  const { classes } = ledger.version;
  const keyed = digitKeys(classes);
  const suggestion = row && suggestionFor(row);
  const labelAs = (name) => (event) => deciding.label(name, event);
  const unless = (isMissing, reason, action) =>
    row && isMissing ? () => deciding.object(reason) : action;

  useShortcuts({
    c: unless(!row?.labeled, "This row has no label to keep.", labelAs(row?.label)),
    s: unless(suggestion === null, "No other label is suggested.", labelAs(suggestion)),
    x: deciding.exclude,
    u: deciding.undo,
    ...Object.fromEntries([...keyed].map(([digit, name]) => [digit, labelAs(name)])),
  });
  useShortcuts({ l: () => picker.current.focus(), n: () => note.current.focus() }, { opensField: true });
  // The key that is going down goes on to the field.
  function startName(before) {
    picker.current.focus();
    if (!before || !row) return;
    picker.current.value = before;
    picker.current.dispatchEvent(new Event("input"));
  }
  useKeyboard({ classes: classesOf(ledger), startName, pick: deciding.label });

  const named = (name) => html`<${ClassName} name=${name} />`;
  const buttons = () => html`
    <div class="actions">
      ${row.labeled && html`<${KeyButton} shortcut="C" onClick=${labelAs(row.label)}>Keep ${named(row.label)}<//>`}
      ${suggestion !== null && html`<${KeyButton} shortcut="S" onClick=${labelAs(suggestion)}>Take ${named(suggestion)}<//>`}
      <${KeyButton} shortcut="X" onClick=${deciding.exclude}>Exclude<//>
    </div>
    ${keyed.size > 0 && html`<div class="actions" role="group" aria-label="Classes">${[...keyed].map(classButton)}</div>`}
  `;
  const classButton = ([digit, name]) => html`
    <${KeyButton} class="small" shortcut=${digit} onClick=${labelAs(name)}>
      <${ClassName} name=${name} classes=${classes} />
    <//>
  `;
  const isIdle = id === undefined;
  const field = (placeholder) =>
    isIdle ? { readOnly: true, tabindex: -1, placeholder: NO_ROW } : { readOnly: false, placeholder };
  return html`
    <div class="controls ${isIdle ? "idle" : ""}">
      ${row && buttons()}
      <div class="typing">
        <${ClassPicker}
          classes=${classesOf(ledger)}
          subject=${id}
          field=${picker}
          onPick=${deciding.label}
          ...${field("Type a class")}
        />
        <div class="field">
          <label for=${noteId}>Note <${Key} name="N" /></label>
          <input
            id=${noteId}
            ref=${note}
            maxlength="2000"
            autocomplete="off"
            value=${deciding.noteOn(id)}
            onInput=${({ target }) => deciding.setNote(id, target.value)}
            onKeyDown=${leaveOnEnter}
            ...${field("Saved with this row's next decision")}
          />
        </div>
      </div>
    </div>
  `;
}

export const ReviewerName = ({ ledger: { reviewer, setReviewer } }) => html`
  <${Field} label="Your name" class="reviewer">
    <input
      maxlength="100"
      autocomplete="name"
      placeholder="Optional"
      value=${reviewer}
      onInput=${({ target }) => setReviewer(target.value)}
      onKeyDown=${leaveOnEnter}
    />
  <//>
`;
