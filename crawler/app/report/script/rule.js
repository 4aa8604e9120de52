// One rule's findings: a row for each URL, or each finding on one URL or on one page.
import {address, here} from "./address.js";
import {badge, numberColumn, spellings, textColumn, urlColumn, urlLink} from "./cells.js";
import {byUrl, rules} from "./data.js";
import {card, cuts, el, heading, number} from "./dom.js";
import {folderFilter, listing} from "./listing.js";

const pageOf = it => it.source ?? it.node;
const findingText = it => `${spellings(it.source)} ${it.detail}`;
const findingsToSave = findings => [
  ["Rule", "Severity", "URL", "Detail", "Found on"],
  ...findings.map(it => [it.rule.id, it.rule.severity, it.node.url, it.detail, it.source?.url]),
];

const narrowing = () => Object.fromEntries(Object.entries(here().query).filter(([name]) => ["q", "folder"].includes(name)));

function byTarget(rule) {
  const source = row => row.findings.find(it => it.source)?.source;
  const all = row => el("a", {href: address("rule", {id: rule.id, url: row.node.url, ...narrowing()})}, number(row.count));
  return listing({
    name: rule.id, noun: "URL", rows: rule.rows,
    parts: row => row.findings, narrowed: (row, findings) => ({...row, findings, count: findings.length}),
    text: it => `${spellings(it.node)} ${findingText(it)}`,
    filters: [folderFilter(rule.rows.flatMap(row => row.findings), pageOf)],
    toSave: rows => findingsToSave(rows.flatMap(row => row.findings)),
    columns: [
      urlColumn("URL", row => row.node),
      textColumn("Detail", row => row.findings[0].detail),
      rule.rows.some(source) && urlColumn("First found on", source),
      rule.rows[0].count > 1 && {...numberColumn("Places", row => row.count), cell: all},
    ].filter(Boolean),
  });
}

function oneByOne(rule, rows, columns) {
  return listing({
    name: rule.id, noun: "finding", rows, toSave: findingsToSave, filters: [folderFilter(rows, pageOf)],
    text: it => `${spellings(it.node)} ${findingText(it)} ${it.source?.title ?? ""}`,
    columns: [...columns, textColumn("Detail", it => it.detail)],
  });
}

function findingsAsked(rule, target, page) {
  if (target) {
    const rows = rule.rows.find(row => row.node === target)?.findings ?? [];
    const columns = [urlColumn("Found on", it => it.source), textColumn("Title", it => it.source?.title)];
    return card(["Findings about ", urlLink(target)], oneByOne(rule, rows, rows.some(it => it.source) ? columns : []));
  }
  if (!page) return card("", byTarget(rule));
  const rows = page.findings.filter(it => it.rule === rule);
  return card(["Findings on ", urlLink(page)], oneByOne(rule, rows, [urlColumn("URL", it => it.node)]));
}

export function ruleView({id, url, on}) {
  const rule = rules.find(it => it.id === id);
  if (!rule) return [heading(id), card("", "This report has no finding of that rule.")];
  return [
    heading(badge(rule.severity), " ", rule.title),
    el("p", {}, rule.why, " ", el("b", {}, "To fix:"), " ", rule.fix),
    el("p", {class: "actions on-screen"},
      (url || on) && el("a", {href: address("rule", {id})}, "All findings of this rule"),
      el("a", {href: address("pages", {rule: id})}, "Pages with this finding")),
    cuts(id),
    findingsAsked(rule, byUrl.get(url), byUrl.get(on)),
  ];
}
