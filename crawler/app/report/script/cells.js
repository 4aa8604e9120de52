// How URLs, statuses and severities are shown, and the columns that several lists share.
import {address} from "./address.js";
import {byUrl} from "./data.js";
import {el, number} from "./dom.js";

const home = document.body.dataset.home, shownHome = byUrl.get(`${home}/`)?.shown.slice(0, -1) ?? home;

/** URLs on the crawl's one site are shown from their path on. */
export const short = url => home && url.startsWith(`${shownHome}/`) ? url.slice(shownHome.length) : url;

export function urlLink(node) {
  const query = byUrl.get(node.url) === node ? {url: node.url} : {url: node.url, at: node.at};
  const text = short(node.shown);
  return el("a", {class: "url", href: address("page", query)}, text.length > 200 ? `${text.slice(0, 200)}…` : text);
}

export const badge = (tone, text = tone[0].toUpperCase() + tone.slice(1)) => el("span", {class: `badge ${tone}`}, text);

export function statusOf(node) {
  if (node.reason) return `skipped: ${node.reason}`;
  return node.type === "queued" ? "queued" : String(node.error ?? node.status ?? "");
}

export function statusBadge(node) {
  const tone = node.error || node.status >= 400 ? "error" : node.status < 300 ? "good" : "plain";
  return statusOf(node) && badge(node.status == null && !node.error ? "plain" : tone, statusOf(node));
}

export const urlColumn = (name, nodeOf) => ({
  name,
  class: "wide",
  value: row => nodeOf(row)?.shown,
  saved: row => nodeOf(row)?.url,
  cell: row => nodeOf(row) && urlLink(nodeOf(row)),
});
export const statusColumn = nodeOf =>
  ({name: "Status", value: row => statusOf(nodeOf(row)), cell: row => statusBadge(nodeOf(row))});
export const textColumn = (name, value) => ({name, class: "text", value, cell: row => value(row) && el("bdi", {}, value(row))});
export const numberColumn = (name, value, format = number) =>
  ({name, class: "n", value, cell: row => value(row) == null ? null : format(value(row))});

/** What a search for a URL looks through. It may be typed decoded or not. */
export const spellings = node => !node ? "" : node.shown === node.url ? node.url : `${node.shown} ${node.url}`;
