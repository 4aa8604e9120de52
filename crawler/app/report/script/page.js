// One URL: its facts, its findings, the path from the seed, and its links in and out.
import {address} from "./address.js";
import {badge, spellings, statusBadge, statusColumn, textColumn, urlColumn, urlLink} from "./cells.js";
import {byUrl, crawl, nodes, rules, unpack} from "./data.js";
import {card, counted, cuts, el, heading, note, number, quiet, size} from "./dom.js";
import {clickPath, linksIn, linksOut, loadLinks} from "./links.js";
import {filterBy, listing} from "./listing.js";

const FINDINGS_OF_A_RULE = 10, STEPS_SHOWN = 30;

function facts(node) {
  const linkTo = at => nodes[at] && urlLink(nodes[at]), isPage = node.type === "page";
  const rows = {
    "Status": [statusBadge(node), " ", node.error_detail ?? node.detail],
    "To fetch it": crawl.remedies[node.reason] && el("span", {class: "advice"}, crawl.remedies[node.reason]),
    "Redirects to": linkTo(node.redirect),
    "Title": node.title ?? (isPage && quiet("None")),
    "Description": node.description ?? (isPage && quiet("None")),
    "First heading": node.h1,
    "Language": node.language,
    "Canonical URL": linkTo(node.canonical),
    "Indexable": node.indexable != null && (node.indexable ? "Yes" : node.noindex ? "No: noindex" : "No"),
    "Copy of": linkTo(node.duplicate_of),
    "Nearly the same as": linkTo(node.near_duplicate_of),
    "Words": node.words != null && number(node.words),
    "Linked from": node.inlinks != null && counted(node.inlinks, "page"),
    "Depth": node.click_depth != null ? `${counted(node.click_depth, "click")} from a seed`
      : node.depth != null && `Found at depth ${number(node.depth)}${isPage && crawl.links ? ", but no links lead to it" : ""}`,
    "Type": node.content_type,
    "Size": node.bytes > 0 && size(node.bytes) + (node.truncated ? ", cut short" : ""),
    "Time": node.elapsed_ms != null && `${number(node.elapsed_ms)} ms`,
    "JavaScript": node.rendered ? "Rendered in a browser" : node.is_shell > 0 && "Needed, and not run",
    "Items": node.items > 0 && [`${number(node.items)}, starting with `, el("code", {}, node.first_item)],
  };
  return el("dl", {class: "facts"},
    Object.entries(rows).map(([name, value]) => value && [el("dt", {}, name), el("dd", {}, el("bdi", {}, value))]));
}

function findingsOn(node) {
  const item = (rule, ...children) => el("li", {}, badge(rule.severity), " ",
    el("a", {href: address("rule", {id: rule.id})}, rule.title), children.flat().map(it => it && el("div", {class: "quiet"}, it)));
  const items = rules.map(rule => {
    const own = node.findings.filter(it => it.rule === rule);
    const aimed = rule.rows.filter(it => (it.node === node || it.node.url.startsWith(`${node.url}#`)) && it.findings.some(finding => finding.source));
    return own.length + aimed.length > 0 && item(rule,
      own.slice(0, FINDINGS_OF_A_RULE).map(it => [it.source && [urlLink(it.node), " "], el("bdi", {}, it.detail)]),
      own.length > FINDINGS_OF_A_RULE && el("a", {href: address("rule", {id: rule.id, on: node.url})}, `See all ${number(own.length)}`),
      aimed.map(it => [it.node === node ? "This URL" : el("bdi", {}, it.node.shown.slice(node.shown.length)), ", in ",
        el("a", {href: address("rule", {id: rule.id, url: it.node.url})}, counted(it.count, "place"))]));
  }).filter(Boolean);
  return [
    items.length ? el("ul", {class: "sentences plain"}, items) : quiet(node.status == null && !node.error
      ? `It was not checked, since it ${node.reason ? "was skipped" : "is still queued"}.` : "None in what was checked."),
    node.indexable === false && node.findings.every(it => it.source) && el("p", {class: "quiet"}, "The rules about a page's own markup apply only if it is indexable."),
    cuts(...rules.map(it => it.id)),
  ];
}

function pathTo(node) {
  const clicks = clickPath(node), found = new Set();
  for (let at = node; at && !clicks && !found.has(at); at = nodes[at.parent]) found.add(at);
  const path = clicks ?? [...found].reverse(), hidden = Math.max(0, path.length - STEPS_SHOWN);
  return [
    !clicks && el("p", {class: "quiet"}, path.length > 1
      ? "This report holds no path of links from a seed. The crawl found the URL this way:"
      : "This report holds no path of links from a seed."),
    hidden > 0 && el("p", {class: "quiet"}, `The first ${counted(hidden, "step")} are not shown.`),
    (clicks || path.length > 1) && el("ol", {class: "path", start: hidden + 1}, path.slice(hidden).map(it =>
      el("li", {}, urlLink(it), " ", quiet(it.redirect != null ? "redirects" : el("bdi", {}, it.title))))),
  ];
}

function linksOf(node, query) {
  if (!crawl.links) return note("The crawl kept no links. ", el("span", {class: "on-screen"}, "Run it again with --links to keep them."));
  const all = {in: linksIn(node), out: linksOut(node)}, side = query.links === "out" ? "out" : "in";
  const rows = all[side], other = row => side === "in" ? row.source : row.target;
  const tab = name => el("a", {
    href: address("page", {url: query.url, ...query.at && {at: query.at}, links: name}),
    id: `links-${name}`, "aria-current": name === side && "true",
  }, `Links ${name} (${number(all[name].length)})`);
  const via = row => side === "in" && row.target !== node ? row.target : null, hasText = crawl.links.texts.length > 1;
  return [
    el("nav", {"aria-label": "Links"}, tab("in"), tab("out")), cuts("links"),
    listing({
      name: `links-${side}`, noun: "link", rows,
      text: row => `${spellings(other(row))} ${row.text ?? ""}`,
      filters: [filterBy("way", "Kind", rows, row => row.way)],
      columns: [
        urlColumn(side === "in" ? "From" : "To", other), statusColumn(other),
        hasText && textColumn("Link text", row => row.text), {name: "Kind", value: row => row.way},
        rows.some(via) && urlColumn("Through", via),
      ].filter(Boolean),
    }),
    !hasText && rows.length > 0 && el("p", {class: "quiet on-screen"}, "The crawl kept no link text. --audit keeps it."),
  ];
}

async function sourceOf(node) {
  const bundle = crawl.sources.bundles[node.at], title = "What the crawler saw";
  if (bundle == null) return node.type === "page" && card(title, el("p", {class: "quiet"}, crawl.sources.absence));
  const [html, isCut] = JSON.parse(new TextDecoder().decode(await unpack(`packed-sources-${bundle}`)))[node.at];
  const command = el("code", {}, `crawler get URL --format html ${document.body.dataset.state}`);
  return card(title, el("details", {open: html.length < 5000},
    el("summary", {}, node.rendered ? "The page after its scripts had run" : "The HTML that the server sent"),
    isCut && note("Only its start is shown. ", command, " prints all of it."),
    el("pre", {class: "source"}, html)));
}

async function screenshotOf(node) {
  const bundle = crawl.sources.screenshots[node.at];
  if (bundle == null) return null;
  const picture = JSON.parse(new TextDecoder().decode(await unpack(`packed-sources-${bundle}`)));
  return card("Screenshot", el("img", {class: "screenshot", alt: "The rendered page", src: `data:image/png;base64,${picture}`}));
}

export async function pageView(query) {
  const isKnown = node => node?.type || node?.reason;
  const named = nodes[query.at] ?? byUrl.get(query.url);
  const node = isKnown(named) ? named : byUrl.get(query.url?.split("#")[0]);
  const asked = named ?? node;  // A link to an anchor keeps its fragment.
  const isOnline = url => /^https?:\/\//.test(url) && !(crawl.is_folder && url.startsWith("http://localhost/"));
  const visit = url => isOnline(url) && el("a", {href: url, rel: "noreferrer", target: "_blank", class: "on-screen"}, "Open the URL");
  if (!isKnown(node)) {
    const why = el("code", {}, `crawler why URL ${document.body.dataset.state}`);
    return [
      heading(el("span", {class: "url"}, named?.shown ?? query.url)), el("p", {}, named && visit(named.url)),
      note("This report holds no record of the URL. ", el("span", {class: "on-screen"}, why, " says what became of it.")), cuts("pages", "skipped"),
      named && card("Findings", findingsOn(named)),
    ];
  }
  await loadLinks();
  return [
    heading(node.title ? el("bdi", {}, node.title) : el("span", {class: "url"}, node.shown)),
    el("p", {class: "actions"}, (node.title || asked !== node) && el("span", {class: "url"}, asked.shown), visit(asked.url)),
    el("div", {class: "grid lead"}, card("Facts", facts(node)),
      el("div", {class: "stack"}, card("Findings", findingsOn(node)), card("Path from the seed", pathTo(node)))),
    card("", linksOf(node, query)), await screenshotOf(node), await sourceOf(node),
  ];
}
