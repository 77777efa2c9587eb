import { get } from "../core/api.js";
import { count } from "../core/format.js";
import { useLoad } from "../core/hooks.js";
import { html } from "../core/html.js";
import { route, setQuery } from "../core/router.js";
import { useStore } from "../core/store.js";
import { Loaded } from "./layout.js";

/**
 * One page of a list. Its child is a function of the items, and of what `useLoad` gave.
 * The cursors that led to the page are kept in the address under `name`, so Back finds it again.
 */
export function Paged({ path, query, name = "page", size = 25, every, stamp, children }) {
  const cursors = useStore(route).query[name]?.split(".") ?? [];
  const request = { ...query, limit: size, cursor: cursors.at(-1) };
  const page = useLoad(() => get(path, request), [path, JSON.stringify(request), stamp], { every });

  // A disabled button would lose the keyboard's focus.
  const turn = (text, isPossible, to) => html`
    <button
      type="button"
      class="small"
      aria-disabled=${!isPossible}
      onClick=${() => isPossible && !page.loading && setQuery({ [name]: to.join(".") })}
    >
      ${text}
    </button>
  `;
  const pager = ({ next, total }) => html`
    <p class="actions muted">
      ${turn("Previous", cursors.length > 0, cursors.slice(0, -1))}
      ${turn("Next", Boolean(next), [...cursors, next])}
      Page ${count(cursors.length + 1)}${total != null && ` of ${count(Math.ceil(total / size))}`}
    </p>
  `;
  return html`
    <${Loaded} from=${page}>
      ${(data) => [children(data.items, page), (data.next || cursors.length > 0) && pager(data)]}
    <//>
  `;
}

/** Gives the properties of a `Select` or `Search` that filters the list, from its first page. */
export const filterIn = (query) => (name) => ({
  value: query[name],
  onChange: (value) => setQuery({ [name]: value, page: null }),
});
