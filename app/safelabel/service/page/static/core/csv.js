// The service's own CSV files, so that one answer can be both shown and saved.

const BYTES_READ = 2 ** 22;
const CELL = /(?:"([^"]*(?:""[^"]*)*)"|([^",\r\n]*))(,|\r?\n)/gy;
// The service puts an apostrophe before what a spreadsheet would run.
const DEFUSED = /^'(?='*[=+\-@\t\r＝＋－＠])/;

/** Up to `most` rows by the header's names, and whether the file has more. */
export async function firstRows(blob, most) {
  const lines = [[]];
  for (const [, quoted, bare, end] of (await blob.slice(0, BYTES_READ).text()).matchAll(CELL)) {
    lines.at(-1).push((bare ?? quoted.replaceAll('""', '"')).replace(DEFUSED, ""));
    if (end !== "," && lines.push([]) > most + 2) break;
  }
  const [header, ...rows] = lines.slice(0, -1);
  const byName = (cells) => Object.fromEntries(header.map((name, at) => [name, cells[at]]));
  return {
    rows: rows.slice(0, most).map(byName),
    hasMore: rows.length > most || blob.size > BYTES_READ,
  };
}
