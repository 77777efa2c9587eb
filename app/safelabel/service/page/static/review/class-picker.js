import { useId, useLayoutEffect, useState } from "preact/hooks";

import { ClassName } from "../components/values.js";
import { count } from "../core/format.js";
import { html } from "../core/html.js";
import { folded } from "./keys.js";

const MOST_LISTED = 8;
const MOST_WITH_KEYS = 9;

const byName = new Intl.Collator("en", { numeric: true }).compare;

/** The class of each digit, or none if a digit could be taken for the start of a name. */
export function digitKeys(classes) {
  if (classes.every((name) => /^\d$/.test(name))) return new Map(classes.map((n) => [n, n]));
  const isSafe = classes.length <= MOST_WITH_KEYS && !classes.some((name) => /\d/.test(name));
  return new Map(isSafe ? classes.map((name, at) => [String(at + 1), name]) : []);
}

/** The name itself first, then those that start with the text, then those that have it. */
function matching(classes, text) {
  const sought = folded(text);
  const tests = [
    (name) => name === text.trim(),
    (name) => folded(name) === sought,
    (name) => folded(name).startsWith(sought),
    (name) => folded(name).includes(sought),
  ];
  const sorted = classes.toSorted(byName);
  return [...new Set(tests.flatMap((test) => sorted.filter(test)))];
}

/** `onPick(name, event)` says whether it took the class. A change of `subject` clears the text. */
export function ClassPicker({ title, classes, subject, field, onPick, ...rest }) {
  const id = useId();
  const [{ text, moved }, setTyped] = useState({ text: "" });
  const [isOpen, setOpen] = useState(false);
  useLayoutEffect(() => setTyped({ text: "" }), [subject]);

  const typed = text.trim();
  const found = isOpen && !rest.readOnly ? matching(classes, text) : [];
  const isNew = isOpen && typed !== "" && folded(found[0] ?? "") !== folded(typed);
  const options = [...found.slice(0, MOST_LISTED), ...(isNew ? [typed] : [])];
  // A slip of the finger must not make a class, so a new one is never chosen unasked.
  const active = moved ?? (typed !== "" && found.length > 0 ? 0 : -1);

  function pick(name, event) {
    if (!onPick(name, event)) return;
    setTyped({ text: "" });
    field.current.blur();
  }

  function onKeyDown(event) {
    if (event.isComposing) return;
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) setTyped({ text, moved: Math.min(Math.max(active + step, 0), options.length - 1) });
    else if (event.key === "Enter") active >= 0 && !event.repeat && pick(options[active], event);
    else if (event.key === "Escape") {
      setTyped({ text: "" });
      field.current.blur();
    } else return;
    event.preventDefault();
  }

  const option = (name, at) => html`
    <li id="${id}-${at}" role="option" aria-selected=${at === active} onClick=${(event) => pick(name, event)}>
      ${isNew && at === options.length - 1 && "New class: "}
      <${ClassName} name=${name} classes=${classes} />
    </li>
  `;
  const unlisted = found.length - MOST_LISTED;
  return html`
    <div class="field class-picker">
      <label for=${id}>${title} <kbd aria-hidden="true">L</kbd></label>
      <input
        id=${id}
        ref=${field}
        role="combobox"
        aria-autocomplete="list"
        aria-expanded=${options.length > 0}
        aria-controls="${id}-options"
        aria-activedescendant=${options[active] === undefined ? null : `${id}-${active}`}
        autocomplete="off"
        autocapitalize="off"
        spellcheck=${false}
        maxlength="256"
        value=${text}
        onInput=${({ target }) => setTyped({ text: target.value })}
        onFocus=${() => setOpen(true)}
        onBlur=${() => setOpen(false)}
        onKeyDown=${onKeyDown}
        ...${rest}
      />
      <div class="options" hidden=${options.length === 0} onMouseDown=${(event) => event.preventDefault()}>
        <ul id="${id}-options" role="listbox" aria-label="Classes">${options.map(option)}</ul>
        ${unlisted > 0 && html`<p class="hint">Type more to choose among ${count(unlisted)} others.</p>`}
        ${isNew && found.length === 0 && html`<p class="hint">No class has this name. To make it, press ↓ and Enter.</p>`}
      </div>
    </div>
  `;
}
