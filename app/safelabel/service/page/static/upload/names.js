const EXTENSIONS = /(\.(csv|tsv|txt|data|json|jsonl|ndjson|parquet|xlsx|gz|zip))+$/i;
const LONGEST_NAME = 80;

const key = (name = "") => name.normalize("NFKC").toLowerCase().replace(/\s/g, "");

/** The service matches columns without regard to case or spaces. */
export const sameName = (one) => (other) => key(one) === key(other);

export function unusedName(wanted, isTaken) {
  let name = wanted;
  for (let number = 2; isTaken(name); number++) name = `${wanted}-${number}`;
  return name;
}

/** As much of a file's name as the name of a dataset can hold. */
export const nameOf = (file) =>
  file.name
    .replace(EXTENSIONS, "")
    .normalize("NFKD")
    .replace(/\p{Mark}/gu, "")
    .replace(/[^\w.]+/g, "-")
    .slice(0, LONGEST_NAME)
    .replace(/^[-_.]+|[-_.]+$/g, "") || "table";
