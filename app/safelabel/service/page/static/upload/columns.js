import { Field, Form, Select } from "../components/controls.js";
import { datasetPath, patch } from "../core/api.js";
import { html } from "../core/html.js";
import { ROLE_FIELDS, TYPES } from "../datasets/column-kinds.js";
import { ROLES } from "./dry-run.js";

/** A column has one role at most, so giving it another takes the first away. */
export function RoleFields({ found: { header, candidates }, chosen, choose }) {
  function assign(role, name) {
    const former = ROLES.filter((other) => name && chosen[other] === name);
    choose({ ...Object.fromEntries(former.map((other) => [other, ""])), [role]: name });
  }
  return ROLES.map((role) => {
    const options = [["", "None"], ...new Set([...(candidates[role] ?? []), ...header])];
    return html`
      <${Field} ...${ROLE_FIELDS[role]}>
        <${Select} options=${options} value=${chosen[role]} onChange=${(name) => assign(role, name)} />
      <//>
    `;
  });
}

/** A dataset takes a column that it does not have only once that is declared. */
export function NewColumns({ dataset, names, onDeclared }) {
  async function declare(columns) {
    await patch(datasetPath(dataset), { columns });
    onDeclared();
  }
  const field = (name) => html`
    <${Field} key=${name} label="Type of ${name}">
      <${Select} name=${name} options=${TYPES} initial="ignore" />
    <//>
  `;
  return html`
    <${Form} submit=${declare} label="Declare in ${dataset}" look="">
      <div class="fields">${names.map(field)}</div>
    <//>
  `;
}
