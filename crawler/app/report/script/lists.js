// The views that are lists: pages, skipped URLs, changes, and the crawl with its hosts.
import {address} from "./address.js";
import {badge, numberColumn, spellings, statusColumn, statusOf, textColumn, urlColumn, urlLink} from "./cells.js";
import {crawl, listed, nodes, rules, skipped} from "./data.js";
import {card, counted, cuts, el, heading, note, number, size, template} from "./dom.js";
import {filterBy, folderFilter, listing, matcher} from "./listing.js";

const MARKS = [
  ["findings", "With findings", node => node.findings.length],
  ["not-indexable", "Not indexable", node => node.indexable === false],
  ["truncated", "Cut short", node => node.truncated],
  ["rendered", "Rendered", node => node.rendered],
  ["is_shell", "Needs JavaScript", node => node.is_shell && !node.rendered],
  ["items", "With items", node => node.items],
];
const itself = it => it;

function pageColumns() {
  const has = name => listed.some(node => node[name] != null);
  const saved = (name, value) => ({name, value, hidden: true});
  return [
    {...urlColumn("URL", itself), cell: node => [urlLink(node), node.title && el("bdi", {class: "title"}, node.title)]},
    saved("Title", node => node.title),
    statusColumn(itself),
    {name: "Type", value: node => node.content_type, cell: node => node.content_type?.replace(/^\w+\/(x-)?/, "")},
    {...numberColumn("Findings", node => node.findings.length), cell: ({findings}) =>
      findings.length > 0 && badge(findings[0].rule.severity, number(findings.length))},
    has("inlinks") && numberColumn("Inlinks", node => node.inlinks),
    has("click_depth") && numberColumn("Clicks", node => node.click_depth),
    has("words") && numberColumn("Words", node => node.words),
    listed.some(node => node.items) && numberColumn("Items", node => node.items),
    numberColumn("Size", node => node.bytes, bytes => bytes ? size(bytes) : null),
    numberColumn("Time", node => node.elapsed_ms, ms => `${number(ms)} ms`),
    saved("Description", node => node.description), saved("H1", node => node.h1), saved("Indexable", node => node.indexable),
    saved("Rules", node => [...new Set(node.findings.map(it => it.rule.id))].join(" ")),
  ].filter(Boolean);
}

function alsoSkipped({q}) {
  const matches = matcher(q), count = q ? skipped.filter(node => matches(node.shown.toLowerCase())).length : 0;
  return count > 0 && [". See also ", el("a", {href: address("skipped", {q})}, counted(count, "skipped URL"))];
}

export function pagesView() {
  const filters = [
    folderFilter(listed, itself),
    filterBy("status", "Status", listed, statusOf),
    filterBy("type", "Type", listed, node => node.type, type => crawl.types[type]),
    {name: "rule", label: "Finding", options: rules.map(it => [it.id, it.title]),
      test: (node, id) => node.findings.some(it => it.rule.id === id)},
    {name: "mark", label: "Only", options: MARKS.filter(([, , test]) => listed.some(test)),
      test: (node, mark) => MARKS.find(([name]) => name === mark)?.[2](node)},
  ];
  const text = node => `${spellings(node)} ${node.title ?? ""} ${node.h1 ?? ""} ${node.description ?? ""}`;
  return [
    heading("Pages and files"), cuts("pages", ...rules.map(it => it.id)),
    card("", listing({name: "pages", noun: "URL", rows: listed, columns: pageColumns(), filters, text, footnote: alsoSkipped})),
  ];
}

export function skippedView() {
  const parent = node => nodes[node.parent];
  return [heading("Skipped URLs"), template("about-skipped"), cuts("skipped"), card("", listing({
    name: "skipped", noun: "URL", rows: skipped,
    text: node => `${spellings(node)} ${node.detail} ${spellings(parent(node))}`,
    filters: [filterBy("reason", "Reason", skipped, node => node.reason)],
    columns: [
      urlColumn("URL", itself), {name: "Reason", value: node => node.reason},
      textColumn("Detail", node => node.detail), urlColumn("First found on", parent),
    ],
  }))];
}

export function changesView() {
  const about = template("about-changes");
  if (!about) return [heading("Changes"), note("There is no previous crawl to compare with. --refresh keeps one.")];
  const rows = crawl.changes.map(([at, change, what]) => ({node: nodes[at], change, what}));
  return [heading("Changes"), about, cuts("changes"), card("", listing({
    name: "changes", noun: "change", rows, text: row => `${spellings(row.node)} ${row.what}`,
    filters: [filterBy("change", "Change", rows, row => row.change)],
    columns: [urlColumn("URL", row => row.node), {name: "Change", value: row => row.change}, textColumn("What", row => row.what)],
  }))];
}

export function crawlView() {
  return [heading("How the crawl went"), template("about-crawl"), card("Hosts", listing({
    name: "hosts", noun: "host", rows: crawl.hosts, text: it => it.host,
    columns: [
      {name: "Host", class: "wide", value: it => it.host}, numberColumn("Fetched", it => it.records),
      numberColumn("Failed", it => it.failures), numberColumn("Queued", it => it.queued), numberColumn("Size", it => it.bytes, size),
    ],
  }))];
}
