// A table with search, filters, sorting, paging and CSV. They work on all its rows, and live in the address.
//
// A column has a `name`, a `value` to sort by, and perhaps a `cell` to show, a value to be `saved`, a `class`,
// or `hidden` if it is only saved. A filter has a `name`, a `label`, `options` as [value, label], and a `test`.
import {amend, here} from "./address.js";
import {short} from "./cells.js";
import {saveCsv} from "./csv.js";
import {foldersOf} from "./data.js";
import {counted, el, fill, number, quiet} from "./dom.js";

const ROWS_ON_SCREEN = 100, ROWS_IN_PRINT = 2000, FOLDERS_OFFERED = 1000;
const compareText = new Intl.Collator("en", {numeric: true}).compare;
const folded = text => text.normalize("NFKC").toLowerCase();

const TRACKING = /(?<=[?&])(utm_[^=&]*|[a-z]*clid|mc_[ce]id|_ga|_gl)=[^&]*&?/g;

/** A pasted URL also finds its page without its fragment and its tracking parameters. */
export function matcher(search = "") {
  const plain = word => word.includes("/") && word.split("#")[0].replace(TRACKING, "").replace(/[?&]$/, "");
  const words = folded(search).split(/\s+/).filter(Boolean).map(word => [word, plain(word) || word]);
  return (text, isExact) => words.every(([word, page]) => text.includes(word) || (!isExact && text.includes(page)));
}

/** A filter for the values that the rows have. It is not offered if they all have the same. */
export function filterBy(name, label, rows, value, labelOf = it => it) {
  const options = [...new Set(rows.map(value))].sort(compareText).map(it => [it, labelOf(it)]);
  return {name, label, options: options.length > 1 ? options : [], test: (row, wanted) => value(row) === wanted};
}

/** It offers the largest folders, at any depth. */
export function folderFilter(rows, nodeOf) {
  const counts = new Map();
  for (const node of new Set(rows.map(nodeOf))) {
    for (const it of node.type === "external" ? [] : foldersOf(node)) counts.set(it, (counts.get(it) ?? 0) + 1);
  }
  const largest = [...counts].sort((a, b) => b[1] - a[1]).slice(0, FOLDERS_OFFERED).map(([folder]) => folder);
  const options = largest.length < 2 ? [] : largest.sort().map(folder => [folder, short(folder)]);
  return {name: "folder", label: "Folder", options, test: (row, folder) => nodeOf(row).shown.startsWith(folder)};
}

export class Listing {
  /**
   * `text` is what a search looks through. `toSave` may give other rows for the CSV, with their heading.
   * If a row is a group, `parts` gives what is searched and filtered, and `narrowed` the row with only some of those.
   */
  constructor({name, noun, rows, columns, text, filters = [], toSave, footnote, parts = row => [row], narrowed = row => row}) {
    Object.assign(this, {name, noun, rows, columns, filters, toSave, footnote, parts, narrowed});
    this.texts = rows.map(row => parts(row).map(part => folded(text(part))));
    this.shown = columns.filter(column => !column.hidden);
    this.count = el("p", {class: "count", role: "status"});
    this.headers = this.shown.map(column => this.header(column));
    this.body = el("tbody");
    this.pagers = [this.pager(false), this.pager(true)];
    this.table = el("table", {class: "listing"}, el("thead", {}, el("tr", {}, this.headers)), this.body);
    this.element = el("div", {class: "explorer", redraw: event => this.draw(event.detail)},
      rows.length > 0 && this.controls(), el("div", {class: "heading"}, this.count, this.pagers[0]), this.table, this.pagers[1]);
    this.draw();
  }

  change(changes, step) {
    amend({page: "", ...changes}, step);
    this.draw();
  }

  controls() {
    const {query} = here();
    const search = el("input", {type: "search", value: query.q, input: () => this.change({q: search.value}, "typing")});
    const selects = this.filters.filter(it => it.options.length || query[it.name]).map(({name, label, options}) => {
      const all = [["", "All"], ...options];
      if (query[name] && !all.some(([value]) => value === query[name])) all.push([query[name], query[name]]);
      const select = el("select", {name, change: () => this.change({[name]: select.value})},
        all.map(([value, text]) => el("option", {value, selected: value === query[name]}, text)));
      return el("label", {}, label, select);
    });
    return el("div", {class: "controls on-screen"}, el("label", {class: "search"}, "Search", search), selects,
      el("button", {click: () => this.save()}, "Save as CSV"));
  }

  header(column) {
    const orders = column.class === "n" ? [`-${column.name}`, column.name] : [column.name, `-${column.name}`];
    const click = () => this.change({sort: orders[+(here().query.sort === orders[0])]});
    return el("th", {scope: "col", class: column.class}, el("button", {click}, column.name));
  }

  pager(isBelow) {
    const turn = by => () => {
      if (this.page + by < 1 || this.page + by > this.pages) return;
      this.change({page: this.page + by});
      if (isBelow) this.pagers[0].children[by > 0 ? 2 : 0].focus();
    };
    return el("div", {class: "pager on-screen"},
      el("button", {click: turn(-1)}, "Previous"), quiet(), el("button", {click: turn(1)}, "Next"));
  }

  /** The rows' places, in order. Rows with no value come last either way. */
  sorted(sort = "") {
    if (this.sort === sort) return this.order;
    const column = this.shown.find(it => it.name === sort.replace(/^-/, "")), sign = sort.startsWith("-") ? -1 : 1;
    [this.sort, this.order] = [sort, [...this.rows.keys()]];
    this.headers.forEach((header, at) =>
      header.ariaSort = this.shown[at] !== column ? null : sign > 0 ? "ascending" : "descending");
    if (!column) return this.order;
    const values = this.rows.map(column.value), compare = column.class === "n" ? (a, b) => a - b : compareText;
    return this.order.sort((a, b) => values[a] == null || values[b] == null
      ? (values[a] == null) - (values[b] == null) : sign * compare(values[a], values[b]));
  }

  select(query, active, isExact) {
    const matches = matcher(query.q);
    return this.sorted(query.sort).flatMap(at => {
      const row = this.rows[at], all = this.parts(row);
      const kept = all.filter((part, which) =>
        matches(this.texts[at][which], isExact) && active.every(it => it.test(part, query[it.name])));
      return !kept.length ? [] : [kept.length < all.length ? this.narrowed(row, kept) : row];
    });
  }

  draw(isPrinting) {
    const {query} = here(), active = this.filters.filter(it => query[it.name]);
    this.matching = this.select(query, active, true);
    if (!this.matching.length) this.matching = this.select(query, active, false);
    this.pages = Math.ceil(this.matching.length / ROWS_ON_SCREEN);
    this.page = Math.max(1, Math.min(parseInt(query.page) || 1, this.pages));
    const first = isPrinting ? 0 : (this.page - 1) * ROWS_ON_SCREEN;
    const rows = this.matching.slice(first, first + (isPrinting ? ROWS_IN_PRINT : ROWS_ON_SCREEN));
    fill(this.body, rows.map(row => el("tr", {}, this.shown.map(it =>
      el("td", {class: it.class, "data-column": it.name}, (it.cell ?? it.value)(row))))));
    this.table.hidden = !rows.length;
    fill(this.count, this.summary(query, active, first, rows.length), this.footnote?.(query));
    for (const pager of this.pagers) {
      const [previous, place, next] = pager.children;
      [pager.hidden, previous.ariaDisabled, next.ariaDisabled] = [this.pages < 2, this.page < 2, this.page >= this.pages];
      fill(place, `${number(this.page)} of ${number(this.pages)}`);
    }
  }

  summary(query, active, first, shown) {
    const terms = active.map(({name, label, options}) =>
      `${label.toLowerCase()}: ${options.find(([value]) => value === query[name])?.[1] ?? query[name]}`);
    if (query.q) terms.unshift(`search: ${query.q}`);
    const [count, all] = [this.matching.length, counted(this.rows.length, this.noun)];
    return [
      el("b", {}, terms.length ? `${number(count)} of ${all}` : all),
      terms.length > 0 && ` (${terms.join("; ")})`,
      shown < count && `, showing ${number(first + 1)} to ${number(first + shown)}`,
    ];
  }

  save() {
    const line = row => this.columns.map(it => (it.saved ?? it.value)(row));
    saveCsv(this.name, this.toSave?.(this.matching) ?? [this.columns.map(it => it.name), ...this.matching.map(line)]);
  }
}

export const listing = options => new Listing(options).element;
