import { table } from "../components.js";
import { when } from "../format.js";

export const reviewTable = (reviews) =>
  table(
    ["Row", "Decision", "Label", "By", "When", "Note"],
    reviews.map((r) => [r.id, r.action, r.label, r.reviewed_by, when(r.reviewed_at), r.note]),
    "No reviews yet.",
  );
