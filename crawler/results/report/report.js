"use strict";
for (const section of document.querySelectorAll(".table")) {
  const body = section.querySelector("tbody");
  if (!body) continue;
  const headers = [...section.querySelectorAll("th")];
  headers.forEach((header, column) => header.addEventListener("click", () => {
    const isNumber = header.classList.contains("n");
    const was = header.getAttribute("aria-sort");
    const ascending = was ? was === "descending" : !isNumber;
    for (const other of headers) other.removeAttribute("aria-sort");
    header.setAttribute("aria-sort", ascending ? "ascending" : "descending");
    const compare = isNumber
      ? (a, b) => a.dataset.v - b.dataset.v
      : (a, b) => a.textContent.localeCompare(b.textContent, undefined, {numeric: true});
    body.append(...[...body.rows].sort((a, b) => (ascending ? 1 : -1) * compare(a.cells[column], b.cells[column])));
  }));
  const filter = section.querySelector("input");
  if (!filter) continue;
  filter.hidden = false;
  filter.addEventListener("input", () => {
    const words = filter.value.toLowerCase().split(/\s+/);
    for (const row of body.rows) {
      const text = row.textContent.toLowerCase();
      row.hidden = !words.every(word => text.includes(word));
    }
  });
}
