import { mounted } from "../views/mounted.js";
import { singleRow } from "../views/queue.js";

export const RowScreen = mounted((signal, { model, version, id }) =>
  singleRow(signal, model, version.version, id),
);
