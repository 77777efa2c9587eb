// From a file to a running job.

import { get, post, remove, train } from "../api.js";
import { action, alert, muted, notice } from "../components.js";
import { fill, h } from "../dom.js";

class NoLabels extends Error {
  constructor(columns) {
    super("This table has no labels yet. Which column holds them?");
    this.columns = columns;
  }
}

/** Give the job to submit. A dataset that cannot be used is removed again. */
async function upload(file, labelColumn, options) {
  const stem = file.name
    .split(".")[0]
    .replace(/[^A-Za-z0-9]+/g, "-")
    .replace(/^-|-$/g, "");
  const model = stem.slice(0, 80) || "table";
  const dataset = `${model}-${Date.now().toString(36)}`;
  const path = `v1/datasets/${dataset}`;
  const discard = (error) => remove(path).then(() => Promise.reject(error));
  const { id_column: idColumn = "id", ...reading } = options;
  await post("v1/datasets", { name: dataset, id_column: idColumn, label_column: labelColumn });
  const query = new URLSearchParams(reading);
  const { labeled, warnings } = await post(`${path}/batches?${query}`, file).catch(discard);
  if (labeled === 0) await discard(new NoLabels((await get(path)).columns));
  return { warnings, start: () => train({ dataset, model }).catch(discard) };
}

const OPTIONS = {
  id_column: "id",
  separator: "; or tab",
  quoted: "true or false",
  exact_labels: "true",
  decimal: ". or ,",
  date_order: "dmy, mdy or ymd",
  encoding: "windows-1252",
  sheet: "Sheet1",
  header_row: "1",
  unlabeled: "-1",
};

function optionFields() {
  const field = ([name, placeholder]) =>
    h("label", {}, name, h("input", { name, placeholder, size: 13 }));
  return h("form", { class: "inline" }, Object.entries(OPTIONS).map(field));
}

export function dropzone(signal) {
  const form = optionFields();
  const details = h(
    "details",
    {},
    h("summary", { class: "muted" }, "Options: the id column, and how to read the file"),
    form,
  );
  const options = () => Object.fromEntries([...new FormData(form)].filter(([, value]) => value));
  const status = h("div", { "aria-live": "polite" });

  async function take(file, labelColumn = "label") {
    if (!file) return;
    fill(status, muted(`Reading ${file.name}…`));
    try {
      const { warnings, start } = await upload(file, labelColumn, options());
      if (warnings.length === 0) await start();
      else fill(status, warnings.map(notice), action("Train", start, "primary"));
    } catch (error) {
      if (error instanceof NoLabels) return fill(status, askForLabels(file, error));
      const settleable = Object.keys(OPTIONS).some((name) => error.message.includes(`\`${name}`));
      details.open ||= settleable;
      fill(status, alert(error), settleable && action("Try again", () => take(file, labelColumn)));
    }
  }

  function askForLabels(file, { message, columns }) {
    const choice = h(
      "select",
      {},
      columns.map(({ name }) => h("option", { value: name }, name)),
    );
    choice.selectedIndex = columns.length - 1;
    const again = action("Use this column", () => take(file, choice.value), "primary");
    return h("div", { class: "inline" }, h("label", {}, message, choice), again);
  }

  function onchange({ target }) {
    take(target.files[0]);
    target.value = ""; // so that the same file, once mended, can be chosen again
  }

  const zone = h(
    "label",
    { class: "dropzone" },
    h("input", { type: "file", onchange }),
    h("strong", {}, "Drop a table here, or choose a file"),
    h("span", {}, "CSV, Excel, Parquet or JSON, with a label column that may be mostly empty."),
  );
  // The whole window takes the drop, since a near miss would make the browser open the file.
  for (const type of ["dragover", "dragleave", "drop"]) {
    const listener = (event) => {
      event.preventDefault();
      zone.classList.toggle("over", type === "dragover");
      if (type === "drop") take(event.dataTransfer.files[0]);
    };
    addEventListener(type, listener, { signal });
  }
  return h("section", { class: "card" }, zone, details, status);
}
