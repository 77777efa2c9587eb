// Upload, train, predict and infer with openapi-fetch, typed by what openapi-typescript made.

import { readFileSync } from "node:fs";
import createClient from "openapi-fetch";
import type { paths } from "./api.js";

const [baseUrl, key, name, ...files] = process.argv.slice(2);
const [wine, newWines] = files.map((file) => readFileSync(file, "utf8"));
type Json = "application/json" | "application/problem+json";
const client = createClient<paths, Json>({ baseUrl, headers: { Authorization: `Bearer ${key}` } });

async function ok<Data>(call: Promise<{ data?: Data; error?: unknown }>): Promise<Data> {
  const { data, error } = await call;
  if (data === undefined) throw new Error(JSON.stringify(error));
  return data;
}

function asFile(text: string) {
  return { body: text, bodySerializer: () => text, headers: { "Content-Type": "text/csv" } };
}

function asForm(file: string) {
  const form = new FormData();
  form.append("file", new Blob([file]));
  return { body: { file }, bodySerializer: () => form };
}

const [header, ...lines] = newWines.trim().split("\n");
const columns = header.split(",").slice(1);
const cells = lines.map((line) => line.split(",").slice(1).map(Number));
const rows = cells.map((row) => Object.fromEntries(columns.map((column, j) => [column, row[j]])));

await ok(client.POST("/v1/datasets", { body: { name } }));
const named = { params: { path: { name } } };
const batches = "/v1/datasets/{name}/batches";
await ok(client.POST(batches, { ...named, ...asFile(wine) }));
await ok(client.POST(batches, { ...named, body: { rows: rows.slice(1, 3) } }));
await ok(client.POST(batches, { ...named, ...asForm(`${header}\n${lines[0]}\n`) }));

let job = await ok(client.POST("/v1/jobs", { body: { dataset: name, model: name, method: "rls" } }));
while (job.status === "queued" || job.status === "running") {
  const params = { path: { job_id: job.id }, query: { wait: 30 } };
  job = await ok(client.GET("/v1/jobs/{job_id}", { params }));
}

const predict = "/v1/models/{name}/versions/{version}/predict";
const latest = { params: { path: { name, version: "latest" } } };
const fromRows = await ok(client.POST(predict, { ...latest, body: { rows } }));
const fromFile = await ok(client.POST(predict, { ...latest, ...asFile(newWines) }));
const fromForm = await ok(client.POST(predict, { ...latest, ...asForm(newWines) }));
const inferred = await ok(
  client.POST("/v2/models/{name}/infer", {
    ...named,
    body: {
      inputs: [{ name: "all", shape: [rows.length, columns.length], datatype: "FP64", data: cells }],
    },
  }),
);
const refusal = await client.GET("/v1/datasets/{name}", { params: { path: { name: "nothing" } } });

const labels = (answer: typeof fromRows): string[] => answer.predictions.map((row) => row.label);
console.log(
  JSON.stringify({
    labels: {
      rows: labels(fromRows),
      file: labels(fromFile),
      form: labels(fromForm),
      tensors: inferred.outputs[0].data,
    },
    probabilities: fromRows.predictions.map((row) => row.probabilities),
    refusal: refusal.error?.detail,
  }),
);

// Never called: these must not compile.
function mistakes() {
  // @ts-expect-error: a job needs a model.
  client.POST("/v1/jobs", { body: { dataset: name } });
  // @ts-expect-error: there is no such type of column.
  client.POST("/v1/datasets", { body: { name, columns: { hue: "colour" } } });
  // @ts-expect-error: a tensor needs a shape.
  client.POST("/v2/models/{name}/infer", { ...named, body: { inputs: [{ name, datatype: "FP64" }] } });
}
