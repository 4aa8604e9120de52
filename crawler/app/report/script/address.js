// The address holds all that a view shows, as in #/pages?status=404, so that Back and bookmarks work.

export const address = (view, query = {}) => `#/${view}?${new URLSearchParams(query)}`.replace(/\?$/, "");

export function here() {
  const [, view, query] = location.hash.match(/^#\/(\w+)\??(.*)/) ?? [];
  return {view: view ?? "findings", query: Object.fromEntries(new URLSearchParams(query))};
}

/** Change the present view's address. A run of changes with one `step`, such as typing, is one step Back. */
export function amend(changes, step) {
  const {view, query} = here();
  const kept = Object.entries({...query, ...changes}).filter(([, value]) => value);
  history[step && history.state?.step === step ? "replaceState" : "pushState"]({step}, "", address(view, kept));
}
