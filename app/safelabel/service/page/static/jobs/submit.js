import { post } from "../core/api.js";
import { allSaved } from "../review/outbox.js";

/** A job sees the reviews that are stored when it is submitted, so it waits for those on their way. */
export async function submitJob(job) {
  await allSaved(job.dataset);
  return post("v1/jobs", job);
}

/** Submit the job that made a version once more, on its dataset as it is now. */
export const retrain = ({ dataset, model, method, given_params: params, seed }) =>
  submitJob({ dataset, model, method, params, seed });
