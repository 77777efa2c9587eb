/** Add a query to an address. Empty values are left out, and an array repeats its name. */
export function withQuery(address, query = {}) {
  const pairs = Object.entries(query)
    .flatMap(([name, values]) => [values].flat().map((value) => [name, value]))
    .filter(([, value]) => value != null && value !== "");
  return pairs.length ? `${address}?${new URLSearchParams(pairs)}` : address;
}
