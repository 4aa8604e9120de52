// The site as a tree of folders. A folder is drawn when it is opened.
import {address, here} from "./address.js";
import {badge, statusBadge, urlLink} from "./cells.js";
import {foldersOf, listed} from "./data.js";
import {card, counted, cuts, el, fill, heading, quiet} from "./dom.js";

const ENTRIES_SHOWN = 200, DEEPEST = 20;

function grow() {
  const folder = path => ({path, folders: new Map(), files: [], urls: 0, error: 0, warning: 0, notice: 0});
  const root = folder("");
  for (const node of listed.filter(it => it.type !== "external")) {
    let at = root;
    for (const path of foldersOf(node).slice(0, DEEPEST)) {
      if (!at.folders.has(path)) at.folders.set(path, folder(path));
      at = at.folders.get(path);
      at.urls++;
      for (const finding of node.findings) at[finding.rule.severity]++;
    }
    at.files.push(node);
  }
  return root;
}

function leaf(node, folder) {
  const link = urlLink(node), [worst] = node.findings;
  return el("li", {}, node.shown === folder.path ? link : fill(link, node.shown.slice(folder.path.length).slice(0, 200)),
    node.type === "page" ? quiet(el("bdi", {}, node.title)) : node.status !== 200 && statusBadge(node),
    worst && badge(worst.rule.severity, counted(node.findings.length, "finding")));
}

/** The address lists the folders that are not as they started, so that Back finds the tree as it was left. */
function branch(folder, parent, toggled) {
  const startsOpen = parent.folders.size === 1 && (!parent.path || !parent.files.length);
  const summary = el("summary", {}, el("b", {class: "url"}, folder.path.slice(parent.path.length)), quiet(counted(folder.urls, "URL")),
    ["error", "warning"].map(it => folder[it] > 0 && badge(it, counted(folder[it], it))));
  const details = el("details", {open: startsOpen !== toggled.has(folder.path), toggle() {
    draw();
    toggled[details.open === startsOpen ? "delete" : "add"](folder.path);
    if (here().view !== "tree") return;
    history.replaceState({}, "", address("tree", toggled.size ? {toggled: [...toggled].join("\n")} : {}));
  }}, summary);
  const draw = () => details.open && details.children.length === 1 && details.append(entries(folder, toggled));
  draw();
  return el("li", {}, details);
}

function entries(folder, toggled) {
  const folders = [...folder.folders.values()].sort((a, b) => b.urls - a.urls).slice(0, ENTRIES_SHOWN);
  const files = folder.files.sort((a, b) => a.shown < b.shown ? -1 : 1).slice(0, ENTRIES_SHOWN);
  const left = folder.folders.size + folder.files.length - folders.length - files.length;
  const all = el("a", {href: address("pages", {folder: folder.path})}, "List everything here");
  return el("ul", {},
    folders.sort((a, b) => a.path < b.path ? -1 : 1).map(it => branch(it, folder, toggled)),
    files.map(node => leaf(node, folder)),
    (left > 0 || folder.urls > 10) && el("li", {class: left ? "" : "on-screen"}, left > 0 && quiet(`And ${counted(left, "other")}.`), all));
}

export function treeView({toggled}) {
  const root = grow();
  const tree = root.folders.size ? entries(root, new Set(toggled?.split("\n"))) : "Nothing was fetched.";
  return [heading("Tree of the site"), cuts("pages"), card("", el("div", {class: "tree"}, tree))];
}
