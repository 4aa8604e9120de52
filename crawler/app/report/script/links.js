// The link graph, which links.py packs. It is unpacked when a view first needs it.
import {crawl, listed, nodes, unpack} from "./data.js";

const WAYS = ["link", "nofollow", "asset", "canonical"];
let starts, targets, marks;

export async function loadLinks() {
  if (starts || !crawl.links) return;
  const bytes = new Uint8Array(await unpack("packed-links")), count = bytes.length / 4;
  const both = new Uint32Array(count);
  for (let at = 0; at < count; at++) {
    both[at] = bytes[at] | bytes[count + at] << 8 | bytes[2 * count + at] << 16 | bytes[3 * count + at] << 24;
  }
  [targets, marks, starts] = [both.subarray(0, count / 2), both.subarray(count / 2), [0]];
  for (const links of crawl.links.counts) {
    const start = starts.at(-1);
    for (let at = start + 1; at < start + links; at++) targets[at] += targets[at - 1];
    starts.push(start + links);
  }
}

function linkAt(source, at) {
  const {texts, usual} = crawl.links, target = nodes[targets[at]];
  const way = source.redirect != null ? "redirect" : source.type === "sitemap" ? "sitemap" : WAYS[marks[at] & 3];
  return {source, target, way, text: texts[((marks[at] >>> 2) || usual[target.at]) - 1]};
}

export function linksOut(node) {
  const links = [];
  for (let at = starts?.[node.at]; at < starts?.[node.at + 1]; at++) links.push(linkAt(node, at));
  return links;
}

/** In a folder, /a/ and /a/index.html are one file. */
function twinsOf(node) {
  const file = it => it.url.replace(/\?.*/, "").replace(/(?<=\/)index\.html?$|\.html$/, ""), wanted = file(node);
  return crawl.is_folder && node.type === "page" ? listed.filter(it => it.type === "page" && file(it) === wanted) : [node];
}

/** With the links that arrive through redirects. A page's links to itself are left out. */
export function linksIn(node) {
  const links = [], reached = new Set(twinsOf(node));
  for (let level = [...reached]; starts && level.length;) {
    const wanted = new Uint8Array(nodes.length);
    for (const it of level.splice(0)) wanted[it.at] = 1;
    for (let at = 0, source = 0; at < targets.length; at++) {
      if (!wanted[targets[at]]) continue;
      while (starts[source + 1] <= at) source++;
      if (reached.has(nodes[source])) continue;
      links.push(linkAt(nodes[source], at));
      if (nodes[source].redirect != null) level.push(nodes[source]), reached.add(nodes[source]);
    }
  }
  return links;
}

/** The fewest clicks from a seed, as the nodes on the way, or null. A redirect is no click. */
export function clickPath(goal) {
  const before = new Int32Array(nodes.length).fill(-2), queue = [];
  const ways = goal.type === "page" ? ["link", "nofollow"] : WAYS;
  function reach(node, from) {
    for (; node && before[node.at] === -2; from = node.at, node = nodes[node.redirect]) {
      before[node.at] = from;
      if (node.type === "page") queue.push(node.at);
    }
  }
  for (const node of listed) if (node.is_seed) reach(node, -1);
  for (const source of starts ? queue : []) {
    if (before[goal.at] !== -2) break;
    for (let at = starts[source]; at < starts[source + 1]; at++) {
      if (before[targets[at]] === -2 && ways.includes(WAYS[marks[at] & 3])) reach(nodes[targets[at]], source);
    }
  }
  if (before[goal.at] === -2) return null;
  const path = [];
  for (let at = goal.at; at >= 0; at = before[at]) path.push(nodes[at]);
  return path.reverse();
}
