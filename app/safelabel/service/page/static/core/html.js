// Values in a template become text nodes and properties, so a user's text is never markup.

import htm from "htm";
import { h } from "preact";

export const html = htm.bind(h);
