// Remembers the rows and links that scrolling or a repeated click removes.
//
// The page is copied to a tree of views, and after each step only what has changed is copied again. The new tree is
// then compared with the last. Rows that a list has lost stay with that list's view, as HTML, so a step costs the same
// however many came before it. The views are plain data, apart from `node`, and so can move on to the next document.
({ shadowOf, parentOf, onRoot }) => {
  const ROWS = /^(li|tr|article)$/;
  const VOID = /^(area|base|br|col|embed|hr|img|input|link|meta|source|track|wbr)$/;
  const OPAQUE = /^(head|script|style|template|noscript|svg|iframe|textarea|xmp|noembed|noframes)$/;
  const PLACEHOLDER = /^\W*(loading\b.{0,20})?$/i;
  const PARKED = 5000;

  let views, last, home, links, batches, size;
  let version = 0;
  let isScrolling, isFresh;

  // Copying the page.

  function invalidate(records) {
    for (const { target } of records) for (let node = target; node; node = parentOf(node)) views?.delete(node);
    version += records.length;
  }
  const observer = new MutationObserver(invalidate);
  const observe = (root) => observer.observe(root, { subtree: true, childList: true, characterData: true, attributes: true });

  const escape = (text) => text.replace(/[&<>"]/g, (mark) => `&#${mark.charCodeAt(0)};`);
  function hash(text) {
    let [low, high] = [1, 7];
    for (let at = 0; at < text.length; at++) {
      low = Math.imul(low ^ text.charCodeAt(at), 0x9e3779b1) ^ (low >>> 15);
      high = Math.imul(high ^ text.charCodeAt(at), 0x5bd1e995) ^ (high >>> 13);
    }
    return text && `${(low >>> 0).toString(36)}.${(high >>> 0).toString(36)}`;
  }

  function startTag(node) {
    const written = Array.from(node.attributes, ({ name, value }) => {
      // The page may have moved by the time that the row is read.
      const isRelative = /^(href|src)$/.test(name) && !/^(#|\/|\w+:)/.test(value) && URL.canParse(value, node.baseURI);
      return ` ${name}="${escape(isRelative ? new URL(value, node.baseURI).href : value)}"`;
    });
    return `<${node.localName}${written.join("")}>`;
  }

  // `key` stands for the text and links, or failing those the pictures. `tops` says where each of `kids` was.
  function read(node, scrolled) {
    if (views.has(node)) return views.get(node);
    const isRoot = node instanceof ShadowRoot;
    const tag = isRoot ? "template" : node.localName;
    const view = { node, tag, kids: [], tops: [], text: "", start: isRoot ? '<template shadowrootmode="open">' : startTag(node) };
    const attribute = (name) => node.getAttribute?.(name) ?? "";
    let [words, pictures] = [attribute("href"), attribute("src")];
    if (!isRoot && OPAQUE.test(tag)) view.start += node.innerHTML;
    else {
      scrolled += node.scrollTop ?? 0;
      for (const child of [shadowOf(node) ?? [], ...node.childNodes].flat()) {
        if (child instanceof Text) {
          view.kids.push(escape(child.data));
          words += child.data.trim();
          view.text = (view.text + child.data.trim()).slice(0, 40);
        } else if (child instanceof Element || child instanceof ShadowRoot) {
          const kid = read(child, scrolled);
          view.tops[view.kids.push(kid) - 1] = Math.round((child.getBoundingClientRect?.().top ?? 0) + scrolled);
          [words, pictures] = [`${words}${kid.words && `(${kid.words})`}`, pictures + kid.key];
          view.text = (view.text + kid.text).slice(0, 40);
          view.hasLink ||= kid.hasLink;
        }
      }
    }
    view.words = hash(words);
    view.key = view.words || hash(pictures);
    view.shape = shapeOf(view, attribute("id"), attribute("class"));
    view.style = attribute("style");
    if (tag === "a" && attribute("href") && typeof node.href === "string") view.hasLink = view.href = node.href;
    if (view.href && !links.has(view.href)) links.set(view.href, html(view));
    views.set(node, view);
    return view;
  }

  // Siblings that share this are rows. An element with a name of its own is part of the layout.
  function shapeOf({ tag, kids }, id, classes) {
    if (ROWS.test(tag)) return kids.some((kid) => kid.tag === "th") && !kids.some((kid) => kid.tag === "td") ? "head" : tag;
    const inner = classes ? "" : [...new Set(kids.map((kid) => kid.tag ?? ""))].sort();
    return `${tag} ${classes.trim().split(/\s/)[0].replace(/\d+/g, "")} ${inner} ${/\d/.test(id) || classes ? "" : id}`;
  }

  function html(view, shown) {
    if (typeof view === "string") return view;
    view = view.instead ?? view;
    shown?.add(view.href);
    const inner = view.kids.map((kid, at) => (view.spare?.includes(at) ? "" : html(kid, shown)));
    if (view.lost) {
      for (const href of view.lost.links) shown?.add(href);
      const rows = inOrder(entries(view).filter((entry) => entry.view.tag === view.lost.tag && isRow(entry)), view.lost.isPlaced);
      const [places, parts] = [rows.map((row) => row.at).sort((a, b) => a - b), rows.map((row) => inner[row.at])];
      places.forEach((at, n) => (inner[at] = parts[n]));
      inner.splice(places[0] ?? view.lost.at, 0, view.lost.rows.join(""));
    }
    return view.start + inner.join("") + (VOID.test(view.tag) ? "" : `</${view.tag}>`);
  }

  // Comparing two copies.

  const entries = (view) =>
    view.kids.flatMap((kid, at) => ((kid.key || kid.holdsLost) && !view.spare?.includes(at) ? [{ view: kid, at, top: view.tops[at] }] : []));
  const placeOf = (row) => `${row.view.key} ${row.top}`;
  const inOrder = (rows, isPlaced) => (isPlaced ? rows.toSorted((a, b) => a.top - b.top) : rows);
  const isRow = ({ view }) => view.shape !== "head" && !view.hasButton && (view.hasLink || !view.text || !isPlaceholder(view));
  const isPlaceholder = (view) => /^[ -~…]*$/.test(view.text) && PLACEHOLDER.test(view.text);
  const keys = (rows) => rows.map((row) => row.view.key).join();
  const repeated = (rows) => [...Map.groupBy(rows, (row) => row.view.shape)].filter(([, alike]) => alike.length > 1).map(([shape]) => shape);
  const holdsList = (view) => repeated(entries(view)).length > 0 || entries(view).some((kid) => holdsList(kid.view));
  // Whether a list in it has grown, and lost nothing.
  function hasGrown(old, now) {
    const [before, after] = [entries(old), entries(now)];
    const has = new Set(after.map((kid) => kid.view.key));
    if (before.length > 1 && after.length > before.length && before.every((kid) => has.has(kid.view.key))) return true;
    return before.some(({ view }, n) => view.shape === after[n]?.view.shape && view.key !== after[n].view.key && hasGrown(view, after[n].view));
  }

  // Gives `twin` to the free entries, old and new, that agree in `by`.
  function pair(before, after, by, agree = () => true) {
    const free = Map.groupBy(after.filter((entry) => !entry.twin).reverse(), by);
    for (const entry of before) {
      const alike = !entry.twin && by(entry) !== undefined && free.get(by(entry));
      if (alike?.length && agree(entry, alike.at(-1))) (entry.twin = alike.pop()).twin = entry;
    }
  }
  const [byNode, byKey, byTop] = [(entry) => entry.view.node, (entry) => entry.view.key, (entry) => entry.top];
  const isAlike = (old, now) => old.view.key === now.view.key;

  // After scrolling, a row is known by its place, since a recycled element may show another that is just like it.
  function pairScrolled(before, after) {
    pair(before, after, placeOf);
    const isSteady = before.some((row) => row.twin);
    const keyOf = new Map(after.map((row) => [row.view.node, row.view.key]));
    const isRecycled = before.some((row) => (keyOf.get(row.view.node) ?? row.view.key) !== row.view.key);
    const pitch = Math.abs(before.at(-1).top - before[0].top) / before.length;
    const isNear = (old, now) => Math.abs(now.top - old.top) <= pitch / 2;
    const isPushed = (old, now) => now.top < old.top || isNear(old, now) || !(isRecycled || (isSteady && old.view.style !== now.view.style));
    pair(before, after, byNode, (old, now) => (isAlike(old, now) ? isPushed(old, now) : old.top === now.top));
    const counts = Map.groupBy([...before, ...after], byKey);
    pair(before, after, byKey, (old, now) => isNear(old, now) || (!isSteady && counts.get(old.view.key).length === 2));
    // What is left in its place has been filled in or brought up to date, or is a column that holds rows.
    pair(before, after, byTop, (old, now) => isSteady || now.view.node.offsetHeight > innerHeight);
  }

  // Columns or sections look like rows. The list is then inside them, and they are few or mostly unchanged.
  function areColumns(before, after) {
    if (before.length !== after.length) return false;
    const changed = before.map((old, n) => [old.view, after[n].view]).filter(([old, now]) => old.key !== now.key);
    if (changed.every(([old, now]) => hasGrown(old, now))) return true;
    if (ROWS.test(before[0].view.tag) || changed.length > 2) return false;
    return changed.length < before.length ? changed.some(([old]) => holdsList(old)) : changed.some(([old, now]) => hasGrown(old, now));
  }

  // After a click, the list has grown, has dropped its first rows, or has turned to another page.
  function pairClicked(before, after) {
    const isSame = (old, now) => now && isAlike(old, now);
    const link = (rows) => rows.forEach((old, n) => after[n] && ((old.twin = after[n]).twin = old));
    const stayed = before.filter((old, n) => isSame(old, after[n])).length;
    const isRebuilt = !before.some((old, n) => old.view.node === after[n]?.view.node);
    if (stayed === before.length || areColumns(before, after)) return link(before);
    const has = new Set(after.map(byKey));
    const left = before.filter((old) => has.has(old.view.key)).length;
    const isMostlyThere = after.length > before.length ? 2 * left > before.length : !isRebuilt && after.length === before.length && 2 * stayed > before.length;
    if (isMostlyThere) {
      for (const by of [byKey, byNode, (row) => row.at]) pair(before, after, by);
      return;
    }
    for (let from = 1; from < before.length; from++) {
      const rest = before[from].view.key === after[0]?.view.key && before.slice(from);
      if (!rest || !rest.every((old, n) => isSame(old, after[n]))) continue;
      if (rest[0].view.node === after[0].view.node || new Set(rest.map(byKey)).size > 1) return link(rest);
    }
  }

  // The rows of both copies, paired. The rest is left to `merge`.
  function rowsOf(old, before, after) {
    const shapes = new Set([...repeated(before.filter(isRow)), ...repeated(after.filter(isRow))]);
    const [only] = before.length === 1 && after.length === 1 ? before : [];
    const isCard = only && !isScrolling && entries(only.view).length > 1 && !holdsList(only.view) && only.view.shape === after[0].view.shape;
    const isCore = (row) => isRow(row) && (shapes.has(row.view.shape) || (!isScrolling && ROWS.test(row.view.shape)) || isCard || row.view.shape === old.lost?.shape);
    for (const [tag, core] of Map.groupBy(before.filter(isCore), (row) => row.view.tag)) {
      const paired = (test) => {
        const sides = [before, after].map((side) => inOrder(side.filter((row) => row.view.tag === tag && test(row)), isScrolling).map((row) => ({ ...row })));
        (isScrolling ? pairScrolled : pairClicked)(...sides);
        return sides;
      };
      const sides = paired(isCore);
      // A list that has lost rows may have lost odd ones too.
      if (sides[0].some((row) => !row.twin)) return [...paired(isRow), core[0].view];
      if (sides[1].some((row) => !row.twin) || isScrolling) return [...sides, core[0].view];
    }
    return [[], []];
  }

  function keep(now, gone, sample, isPlaced) {
    const lost = (now.lost ??= { rows: [], links: [], places: {}, tag: sample.tag, shape: sample.shape, at: gone[0].at });
    const shown = new Set();
    for (const { view } of gone) size += lost.rows[lost.rows.push(html(view, shown)) - 1].length;
    for (const href of shown) if (href) lost.links.push(href);
    if (isPlaced) for (const row of gone) lost.places[placeOf(row)] = true;
    lost.isPlaced = isPlaced;
  }

  function merge(old, now) {
    if (old === now) return;
    const wasRepeat = old.instead && old.key === now.key;
    old = old.instead ?? old;
    if (wasRepeat) return Object.assign(now, { instead: old, holdsLost: true });
    if (isScrolling) {
      // A pool's spare elements are parked off the page, or still show rows that have been kept.
      const isParked = (row) => row.top < -PARKED && row.view.style.includes("translate");
      now.spare = entries(now).filter((row) => isParked(row) || old.lost?.places[placeOf(row)]).map((row) => row.at);
    } else if (old.lost) old.lost.places = {};
    const [before, after] = [entries(old), entries(now)];
    const [oldRows, newRows, sample] = rowsOf(old, before, after);
    const [gone, added] = [oldRows, newRows].map((rows) => rows.filter((row) => !row.twin));
    if (added.length) {
      const isSeen = batches.add(hash(keys(oldRows))).has(hash(keys(added)));
      batches.add(hash(keys(added)));
      isFresh ||= !isSeen;
      // A pager has come round to a page that it has shown.
      if (isSeen && gone.length && !isScrolling) return Object.assign(now, { instead: old, holdsLost: true });
    }
    now.lost = old.lost;
    if (gone.length) keep(now, gone, sample, isScrolling);

    const rest = (all, rows) => ((taken) => all.filter((entry) => !taken.has(entry.at)))(new Set(rows.map((row) => row.at)));
    const [oldRest, newRest] = [rest(before, oldRows), rest(after, newRows)];
    for (const by of [byNode, byKey, (entry) => entry.view.shape]) pair(oldRest, newRest, by);
    pair(oldRest, newRest, (entry) => entry.view.tag, (was, is) => holdsList(was.view) === holdsList(is.view));
    // A list may go as a whole, as when its last page says only that there is no more.
    const lists = oldRest.filter(({ twin, view }) => !twin && (view.holdsLost || (holdsList(view) && !view.hasButton && !isScrolling)));
    if (lists.length) keep(now, lists, {}, false);
    isFresh ||= newRest.some(({ twin, view }) => !twin && holdsList(view) && batches.size < batches.add(view.key).size);
    for (const { view, twin } of [...oldRows, ...oldRest]) {
      if (twin && (view.key !== twin.view.key || view.holdsLost || isScrolling)) merge(view, twin.view);
    }
    now.holdsLost = Boolean(now.lost) || after.some((entry) => entry.view.holdsLost);
  }

  // What the other scripts call.

  function forget() {
    observer.disconnect();
    [views, last, links, batches, size] = [null, null, new Map(), new Set(), 0];
  }
  forget();

  // Whether the page has rows or links that it has not shown before. `buttons` are given after a click.
  function note(buttons) {
    if (!document.documentElement) return false;
    if (!views) onRoot(observe);
    views ??= new WeakMap();
    invalidate(observer.takeRecords());
    const known = links.size;
    const now = read(document.documentElement, 0);
    for (const button of buttons ?? []) for (let node = button; node; node = parentOf(node)) if (views.has(node)) views.get(node).hasButton = true;
    [isScrolling, isFresh] = [!buttons, false];
    if (last) merge(last, now);
    else home = location.href;
    last = now;
    // The link to the next page is new even on a page that is not.
    return isFresh || (links.size > known && !now.holdsLost);
  }

  // The page with all that it has lost, or null if it has lost nothing.
  function whole() {
    if (!last) return null;
    note();
    const shown = new Set();
    const page = html(last, shown);
    const gone = [...links].filter(([href]) => !shown.has(href)).map(([, link]) => link);
    if (!gone.length) return last.holdsLost ? page : null;
    const end = page.lastIndexOf("</body>");
    return `${page.slice(0, end)}<nav>${gone.join(" ")}</nav>${page.slice(end)}`;
  }

  const save = () => last && JSON.stringify([last, home, [...links], [...batches], size], (name, value) => (name === "node" ? undefined : value));
  function load(saved) {
    [last, home, links, batches, size] = JSON.parse(saved);
    [links, batches] = [new Map(links), new Set(batches)];
  }

  return { home: () => home, note, forget, whole, save, load, size: () => size, version: () => version };
}
