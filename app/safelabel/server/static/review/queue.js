import { mounted } from "../views/mounted.js";
import { labelQueue, reviewQueue, spotCheckQueue } from "../views/queue.js";

const QUEUES = { review: reviewQueue, label: labelQueue, "spot-check": spotCheckQueue };

export const ReviewQueue = mounted((signal, { kind, model, version }) =>
  QUEUES[kind](signal, model, version.version),
);
