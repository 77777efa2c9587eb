import { post } from "./core/api.js";

export { download, get, getAll, post, remove, versionPath } from "./core/api.js";
export { versionLink } from "./core/links.js";

/** Submit a job, and go and watch it. */
export async function train(job) {
  location.hash = `#/jobs/${(await post("v1/jobs", job)).id}`;
}

export const retrain = ({ dataset, model, method, given_params: params, seed }) =>
  train({ dataset, model, method, params, seed });
