// Unpacking the crawl. A node is a URL with all that the report knows of it.

export async function unpack(id) {
  const text = atob(document.getElementById(id).textContent), bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).arrayBuffer();
}

export const crawl = JSON.parse(new TextDecoder().decode(await unpack("packed-data")));
export const nodes = crawl.urls.map((url, at) => ({at, url, shown: crawl.shown[at] ?? url, findings: []}));
for (const {first, count, shared, columns} of crawl.lists) {
  for (let at = first; at < first + count; at++) Object.assign(nodes[at], shared);
  for (const [name, values] of Object.entries(columns)) values.forEach((it, at) => nodes[first + at][name] = it);
}
export const listed = nodes.filter(node => node.type);
export const skipped = nodes.filter(node => node.reason);

/** One URL may have several nodes, if a script has sent it several requests. This has the first. */
export const byUrl = new Map();
for (const node of nodes) if (!byUrl.has(node.url)) byUrl.set(node.url, node);

// A finding belongs to the page that holds the link or the image, or else to its own URL.
export const rules = crawl.rules;
for (const rule of rules) {
  rule.rows = rule.urls.map((at, row) => {
    let place = 0;
    const findings = rule.sources[row].map((step, which) =>
      ({rule, node: nodes[at], source: nodes[place += step], detail: rule.texts[rule.details[row][which]]}));
    for (const finding of findings) (finding.source ?? finding.node).findings.push(finding);
    return {node: nodes[at], count: rule.counts[row], findings};
  });
}

/** The site and each folder of a URL, as in https://example.com/ and https://example.com/shop/. */
export function foldersOf(node) {
  const path = node.shown.split(/[?#]/, 1)[0], folders = [];
  for (let at = path.indexOf("//") + 1; (at = path.indexOf("/", at + 1)) > 0;) folders.push(path.slice(0, at + 1));
  return folders;
}
