// Saving rows as CSV (RFC 4180).
import {el} from "./dom.js";

function csvCell(value) {
  if (typeof value !== "string") return value ?? "";
  // A spreadsheet would run a cell that starts like a formula.
  const text = /^\s*[=+\-@]|^[\t\r\n]/.test(value) ? `'${value}` : value;
  return `"${text.replaceAll('"', '""').replace(/[^\P{Cc}\t\r\n]/gu, "\ufffd")}"`;
}

export function saveCsv(name, rows) {
  // Excel reads the file as UTF-8 only after a byte order mark.
  const file = new Blob(["\ufeff", ...rows.map(row => `${row.map(csvCell).join(",")}\r\n`)], {type: "text/csv"});
  const href = URL.createObjectURL(file);
  el("a", {href, download: `${name}.csv`}).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
