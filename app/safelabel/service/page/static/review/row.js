// One row on a screen of its own, with its evidence and the means to decide it.

import { Card, Heading, Loaded } from "../components/layout.js";
import { Id } from "../components/values.js";
import { datasetPath, get, getAll } from "../core/api.js";
import { useLoad } from "../core/hooks.js";
import { html } from "../core/html.js";
import { versionTrail } from "../core/links.js";
import { ReviewerName } from "./controls.js";
import { useDeciding } from "./deciding.js";
import { History, RowText, Values } from "./evidence.js";
import { useLedger } from "./ledger.js";
import { Panel } from "./panel.js";
import { Standing } from "./saves.js";
import { evidenceOn } from "./sources.js";

export function RowScreen({ version, id }) {
  const ledger = useLedger(version);
  const loaded = useLoad(() => load(ledger, id), []);
  const screen = ({ row, values }) =>
    row
      ? html`<${TrainedOn} ledger=${ledger} row=${row} />`
      : html`<${LeftOut} ledger=${ledger} id=${id} values=${values} />`;
  return html`
    <${Heading} title="One row" trail=${versionTrail(version)}><${ReviewerName} ledger=${ledger} /><//>
    <${Loaded} from=${loaded}>${screen}<//>
  `;
}

/** Its evidence or, if a review kept it out of the version, its values. */
async function load({ version, learn }, id) {
  try {
    const row = await evidenceOn(version, id);
    learn(row.reviews);
    return { row };
  } catch (error) {
    const path = datasetPath(version.dataset);
    const reviews = error.status === 404 ? await getAll(`${path}/reviews`, { id }) : [];
    const isExclusion = ({ action, number }) => action === "exclude" && number <= version.last_review;
    if (!reviews.some(isExclusion)) throw error;
    learn(reviews);
    const pages = await Promise.all([true, false].map((excluded) => get(`${path}/rows`, { id, excluded })));
    return { values: pages.flatMap(({ items }) => items)[0] ?? {} };
  }
}

const rowTitle = (id) => ["Row ", html`<${Id} id=${id} />`];

function TrainedOn({ ledger, row }) {
  const deciding = useDeciding({ ledger, row });
  return html`<${Panel} ledger=${ledger} deciding=${deciding} id=${row.id} row=${row} title=${rowTitle(row.id)} />`;
}

function LeftOut({ ledger, id, values }) {
  const { version } = ledger;
  const deciding = useDeciding({ ledger, row: { id } });
  const { latest, stored } = ledger.of(id);
  const isExcluded = latest?.action === "exclude";
  return html`
    <${Card} class="panel" title=${rowTitle(id)}>
      <${RowText} version=${version} values=${values} />
      <p>
        This version was trained without it, since it was excluded.
        ${isExcluded ? " Restore it, and the next version will have it." : " It is back in the dataset now."}
      </p>
      <${Standing} ledger=${ledger} id=${id}>
        ${isExcluded && html`<button type="button" class="small" onClick=${deciding.undo}>Restore</button>`}
      <//>
      <p class="objection" role="status">${deciding.objection}</p>
    <//>
    <${Values} version=${version} values=${values} />
    <${History} version=${version} reviews=${stored} />
    ${deciding.dialog}
  `;
}
