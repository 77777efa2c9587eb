import { withQuery } from "./query.js";

const link = (base, part, query) => withQuery(part ? `#/${base}/${part}` : `#/${base}`, query);

export const datasetLink = (name, part, query) => link(`datasets/${name}`, part, query);
export const versionLink = ({ model, version }, part, query) =>
  link(`models/${model}/${version}`, part, query);
export const modelLink = ({ name, latest }) => versionLink({ model: name, version: latest });
export const rowLink = (version, id) => versionLink(version, `rows/${encodeURIComponent(id)}`);
export const jobLink = ({ id }) => link("jobs", id);
export const comparisonLink = ({ id }) => link("comparisons", id);

export const HOME_TRAIL = [["Overview", "#/"]];
export const datasetTrail = (name) => [...HOME_TRAIL, [name, datasetLink(name)]];
export const versionTrail = (version) => [
  ...HOME_TRAIL,
  [`${version.model}, version ${version.version}`, versionLink(version)],
];
