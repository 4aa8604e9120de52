// Showing the view that the address names.
import {here} from "./address.js";
import {fill} from "./dom.js";
import {changesView, crawlView, pagesView, skippedView} from "./lists.js";
import {pageView} from "./page.js";
import {ruleView} from "./rule.js";
import {treeView} from "./tree.js";

const VIEWS = new Map(Object.entries({
  rule: ruleView, pages: pagesView, page: pageView, tree: treeView, skipped: skippedView, changes: changesView, crawl: crawlView,
}));
const TABS = {rule: "findings", page: "pages"};
const summary = document.getElementById("findings"), stage = document.getElementById("view"), reportTitle = document.title;
const exits = new Map();
const linksTo = href => [...document.querySelectorAll("a")].filter(it => it.href === href && !it.closest("[hidden]"));

async function show(event) {
  const {view, query} = here(), hash = location.hash, isNew = !history.state, focused = document.activeElement.id;
  const parts = await VIEWS.get(view)?.(query);
  if (hash !== location.hash) return;
  fill(stage, parts);
  [summary.hidden, stage.hidden] = [Boolean(parts), !parts];
  const tab = `#/${parts ? TABS[view] ?? view : "findings"}`, title = (parts ? stage : summary).querySelector("h2");
  for (const link of document.querySelectorAll("header nav a")) link.ariaCurrent = link.hash === tab ? "page" : null;
  document.title = parts ? `${title.textContent} · ${reportTitle}` : reportTitle;
  if (isNew) history.replaceState({}, "");
  if (!event) return;
  // A link that is still there in the new view, such as a tab, keeps the focus and its place on the screen.
  // Back gives the focus to the link by which the view was left.
  const left = isNew ? null : exits.get(hash), exit = left && linksTo(left.href)[left.which];
  const kept = !exit && focused && document.getElementById(focused);
  (exit || kept || title).focus({preventScroll: !kept});
  if (!kept) scrollTo(0, left?.scrollY ?? 0);
}

function redraw(isPrinting) {
  for (const it of document.querySelectorAll(".explorer")) it.dispatchEvent(new CustomEvent("redraw", {detail: isPrinting}));
}

history.scrollRestoration = "manual";
addEventListener("click", ({target}) => {
  const link = target.closest("a");
  exits.set(location.hash, {scrollY, href: link?.href, which: linksTo(link?.href).indexOf(link)});
}, true);
addEventListener("popstate", show);
addEventListener("beforeprint", () => redraw(true));
addEventListener("afterprint", () => redraw(false));
await show();
document.body.classList.add("ready");
