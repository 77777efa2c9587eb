import { html } from "../core/html.js";

/** A sentence of the service's, which marks code with backticks. */
export const Message = ({ text }) =>
  text.split(/`([^`]+)`/).map((part, at) => (at % 2 ? html`<code>${part}</code>` : part));
