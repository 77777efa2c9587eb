// Going through rows one by one, from the keyboard, and ending in a new version.

import { get, getAll, post, retrain, versionLink, versionPath } from "../api.js";
import { action, alert, badge, heading, link, muted } from "../components.js";
import { fill, h } from "../dom.js";
import { counted, percent } from "../format.js";
import { reviewTable } from "./dataset.js";
import { evidenceDetail, evidenceFacts } from "./evidence.js";

const SHORTEST_QUEUE = 10;
const LONGEST_QUEUE = 500;
const SUGGESTIONS = 20;
const DECIDED = { confirm: "confirmed", relabel: "relabeled", exclude: "excluded" };

const queueOf = (title, fetchRows) => async (signal, model, reference, ...rest) => {
  const version = await get(versionPath({ model, version: reference }));
  const [rows, reviews] = await Promise.all([
    fetchRows(versionPath(version), version, ...rest),
    getAll(`v1/datasets/${version.dataset}/reviews`),
  ]);
  const queue = new Queue(version, rows, reviews);
  addEventListener("keydown", (event) => queue.press(event), { signal });
  await queue.show(Math.max(rows.findIndex((row) => !queue.decisionOn(row)), 0));
  const back = link(versionLink(version), `${model}, version ${version.version}`);
  return [heading(title, back, queue.retrainButton), queue.element];
};

export const reviewQueue = queueOf("Review labels", async (path, { flagged_labels: flagged }) => {
  const limit = Math.min(Math.max(flagged, SHORTEST_QUEUE), LONGEST_QUEUE);
  return (await get(`${path}/samples`, { labeled: true, limit })).items;
});

export const labelQueue = queueOf(
  "Label more rows",
  async (path) => (await get(`${path}/label-next`, { limit: SUGGESTIONS })).items,
);

export const singleRow = queueOf("One row", async (path, _, id) => [await evidenceFor(path, id)]);

const evidenceFor = (path, id) => get(`${path}/samples/${encodeURIComponent(id)}`);
const key = (name) => h("kbd", {}, name);

class Queue {
  constructor(version, rows, reviews) {
    Object.assign(this, { version, rows, reviews });
    this.list = h("ol", { class: "card queue" });
    this.panel = h("section", { class: "card evidence" });
    this.failure = h("div");
    this.note = h("input", { placeholder: "Why? Optional (N)", "aria-label": "Note", maxlength: 2000 });
    this.retrainButton = action(["Retrain ", key("T")], () => this.pending.then(() => retrain(version)), "primary");
    this.element = h("div", { class: "review" }, this.list, this.panel);
    this.pending = Promise.resolve();
  }

  /** Reviews are kept newest first, and the newest holds. */
  decisionOn(row) {
    return this.reviews.find((review) => review.id === row.id);
  }

  /** Steps run in turn, so a quick second key acts on the row that the first one led to. */
  run(step) {
    this.pending = this.pending.then(step).catch((error) => fill(this.failure, alert(error)));
  }

  press(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.target.matches("input, select")) {
      if (event.key === "Escape" || event.key === "Enter") event.target.blur();
      return;
    }
    const name = event.key.toLowerCase();
    const step = { j: 1, arrowdown: 1, k: -1, arrowup: -1 }[name];
    if (step) this.run(() => this.show(this.position + step));
    else if (event.repeat) return;
    else if (name === "n") this.note.focus();
    else if (name === "t") this.retrainButton.firstChild.click();
    else if (/^[csx1-9]$/.test(name)) this.run(() => this.choices.find((c) => c.key === name)?.act());
    else return;
    event.preventDefault();
  }

  async show(wanted) {
    const position = Math.min(Math.max(wanted, 0), this.rows.length);
    const id = this.rows[position]?.id;
    const row = id !== undefined && (await evidenceFor(versionPath(this.version), id));
    this.position = position;
    this.choices = row ? this.choicesFor(row) : [];
    this.note.value = "";
    fill(this.failure);
    fill(this.panel, row ? this.rowPanel(row) : this.lastPanel());
    fill(this.list, this.rows.map((each, at) => this.entry(each, at)), this.entry(null, this.rows.length));
    this.list.children[position].scrollIntoView({ block: "nearest" });
  }

  async decide(row, decision) {
    const review = { id: row.id, note: this.note.value || null, ...decision };
    const stored = await post(`v1/datasets/${this.version.dataset}/reviews`, { reviews: [review] });
    this.reviews.unshift(...stored.reviews);
    await this.show(this.position + 1);
  }

  choicesFor(row) {
    const choice = (name, text, decision) => ({ key: name, text, act: () => this.decide(row, decision) });
    const current = this.decisionOn(row)?.label ?? row.label;
    const labelAs = (label) => (label === current ? { action: "confirm", label } : { action: "relabel", label });
    const proposed = row.suggested ?? row.predicted;
    return [
      row.labeled && choice("c", `Keep ${row.label}`, labelAs(row.label)),
      proposed !== row.label && choice("s", `Take ${proposed}`, labelAs(proposed)),
      choice("x", "Exclude", { action: "exclude" }),
      ...this.version.classes.map((label, at) => ({
        ...choice(at < 9 ? String(at + 1) : null, label, labelAs(label)),
        minor: true,
      })),
    ].filter(Boolean);
  }

  rowPanel(row) {
    const buttons = (minor) =>
      this.choices
        .filter((choice) => Boolean(choice.minor) === minor)
        .map(({ key: name, text, act }) =>
          h("button", { type: "button", onclick: () => this.run(act) }, text, name && key(name.toUpperCase())),
        );
    const history = this.reviews.filter((review) => review.id === row.id);
    return [
      evidenceFacts(row),
      h("div", { class: "actions" }, buttons(false), this.note),
      h("div", { class: "actions classes" }, h("span", { class: "muted" }, "Label as"), buttons(true)),
      this.failure,
      history.length > 0 && reviewTable(history),
      evidenceDetail(row),
    ];
  }

  lastPanel() {
    const fresh = this.reviews.filter((review) => review.number > this.version.last_review).length;
    return h(
      "div",
      { class: "finish" },
      h("h2", {}, this.rows.length ? "End of the queue" : "Nothing to label"),
      h("p", {}, `${counted(fresh, "decision")} recorded since this version. The next one will honour them.`),
      action(["Retrain now ", key("T")], () => retrain(this.version), "primary"),
      muted("Move with ", key("J"), " and ", key("K"), ", or the arrows."),
    );
  }

  entry(row, at) {
    const decision = row && this.decisionOn(row);
    const risk = row?.labeled && badge(row.flagged ? "doubtful" : "plain", percent(row.risk));
    const onclick = () => this.run(() => this.show(at));
    return h(
      "li",
      { "aria-current": at === this.position && "step" },
      h(
        "button",
        { type: "button", onclick },
        h("span", {}, row ? row.id : "Finish"),
        decision ? badge("succeeded", DECIDED[decision.action]) : risk,
      ),
    );
  }
}
