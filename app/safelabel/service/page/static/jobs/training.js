import { useEffect } from "preact/hooks";

import { Action } from "../components/controls.js";
import { Heading, Loaded } from "../components/layout.js";
import { useGo } from "../core/hooks.js";
import { html } from "../core/html.js";
import { datasetLink, datasetTrail, jobLink, versionLink } from "../core/links.js";
import { announce } from "../core/news.js";
import { Progress, isActive, useJob } from "./state.js";
import { retrain } from "./submit.js";

export function TrainingScreen({ id }) {
  const path = `v1/jobs/${id}`;
  return html`<${Loaded} from=${useJob(path)}>${(job) => html`<${Training} path=${path} job=${job} />`}<//>`;
}

function Training({ path, job }) {
  const go = useGo();
  const { model, method, dataset, params, version, promotion } = job;
  useEffect(() => {
    if (!version) return;
    go(versionLink(job), { replace: true });
    if (promotion) announce(promotion.detail, { tone: promotion.moved ? "good" : "risk" });
  }, [version]);

  const again = async () => go(jobLink(await retrain({ ...job, given_params: params })));
  const ways = html`
    <div class="actions">
      <${Action} run=${again}>Train again<//>
      <a class="button" href=${datasetLink(dataset)}>Open the dataset</a>
    </div>
  `;
  return html`
    <${Heading} title="Training ${model}" trail=${datasetTrail(dataset)} subtitle="With the method ${method}" />
    <${Progress} path=${path} job=${job}>${!isActive(job) && job.status !== "succeeded" && ways}<//>
  `;
}
