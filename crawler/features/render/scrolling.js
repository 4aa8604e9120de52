// Scrolls the page, and each box in it that would notice, through every screenful in which something changes.
({ rows, listeners, observed, parentOf, frame, idle, sleep, settle, changes, timersSet }) => {
  const STRIDE = 0.85; // Of a screen, so that one copy of a list overlaps the next.
  const MAX_STRIDES = 8; // Taken at once, where nothing has changed for a while.
  const PROBES = 2; // Stops at which to find out whether rows are filled in only once scrolling has ended.

  let reached = new Map(); // For each box: where its last round ended, and how tall it was.
  let round, probes = PROBES, isLate = false;

  const move = (box, top) => box.scrollTo({ top, behavior: "instant" });
  const drawn = () => frame().then(idle);

  function boxes() {
    const handlers = [window, document, ...document.querySelectorAll("*")].filter((it) => it.onscroll);
    const found = new Set([...listeners, ...handlers].map((it) => (it instanceof Element && it !== document.body ? it : document.scrollingElement)));
    if (listeners.has(document.body)) found.add(document.body);
    for (let element of observed) {
      if (!element.isConnected) observed.delete(element);
      else for (; element && !found.has(element); element = parentOf(element)) found.add(element);
    }
    const scrolls = (box) => box === document.scrollingElement || /auto|scroll/.test(getComputedStyle(box).overflowY);
    return [...found].filter((box) => box instanceof Element && box.isConnected && scrolls(box) && box.clientHeight && box.scrollHeight > box.clientHeight + 1);
  }

  // How far it is to the next element that waits to be seen.
  function toNextObserved(box) {
    const edge = box === document.scrollingElement ? 0 : box.getBoundingClientRect().top;
    const tops = Array.from(observed, (element) => element.getBoundingClientRect().top - edge);
    return tops.reduce((least, top) => (top >= box.clientHeight && top < least ? top : least), Infinity);
  }

  async function stopAt(box, top) {
    const [before, since] = [changes(), timersSet()];
    move(box, top);
    await drawn();
    const shown = changes();
    if (shown !== before && probes > 0) await sleep(200);
    if (shown === before || isLate || probes-- > 0) await settle(1000, since);
    if (shown !== before && changes() !== shown) isLate = true;
    if (isLate && shown !== before) await sleep(200);
  }

  // It yields at each stop, and is told whether the page made a request there.
  async function* sweep(box) {
    const screen = box.clientHeight;
    let [end, quiet, recycles] = [box.scrollHeight, 0, reached.get(box)?.recycles];
    if (box !== document.scrollingElement) box.scrollIntoView({ behavior: "instant", block: "nearest" });
    if (reached.has(box)) {
      // The end must be left to be met again.
      move(box, reached.get(box).top - 2 * screen);
      await drawn();
      await stopAt(box, reached.get(box).top);
      yield true;
    } else if (box.scrollTop) {
      await stopAt(box, 0);
      yield true;
    }
    let isFresh = rows.note() && reached.has(box);
    for (let from = box.scrollTop; from < Math.min(end, box.scrollHeight) - screen - 1; ) {
      const strides = Math.min(2 ** Math.max(quiet - 1, 0), MAX_STRIDES);
      const distance = strides > 1 ? Math.min(strides * STRIDE * screen, toNextObserved(box)) : STRIDE * screen;
      const [to, height, version] = [Math.min(Math.ceil(from + distance), end - screen), box.scrollHeight, rows.version()];
      await stopAt(box, to);
      const hasAsked = yield true;
      quiet = rows.version() === version ? quiet + 1 : 0;
      if (!quiet && to - from > screen && box.scrollHeight === height) {
        await stopAt(box, from); // It may have passed over some rows.
        continue;
      }
      // The browser keeps the end in view as the page grows above it.
      if (box.scrollTop > to + screen / 2) await stopAt(box, to);
      const size = rows.size();
      isFresh = rows.note();
      // A list that measures its rows as it shows them grows a little at each stop.
      const growth = box.scrollHeight - height;
      if (!hasAsked && rows.size() > size && growth < screen) end += growth;
      recycles ||= rows.size() > size;
      if (box.scrollTop === from && !isFresh) break;
      from = box.scrollTop;
    }
    reached.set(box, { top: box.scrollTop, end, recycles, mayGoOn: isFresh });
  }

  async function* sweepAll() {
    for (const box of boxes()) {
      const last = reached.get(box);
      if (!last || last.end < box.scrollHeight || last.mayGoOn) yield* sweep(box);
    }
  }

  return {
    // Goes on to the next stop. False at the end of a round, and the next call then begins another.
    async scroll(hasAsked) {
      const { done } = await (round ??= sweepAll()).next(hasAsked);
      if (done) round = null;
      return !done && { kept: rows.size() };
    },
    // 2 if a box has grown past its last round, 1 if its last stop had new rows, and otherwise 0.
    more() {
      if (rows.note()) for (const [, at] of reached) at.mayGoOn = true;
      return Math.max(0, ...Array.from(reached, ([box, { end, mayGoOn }]) => (box.isConnected && box.scrollHeight > end + 1 ? 2 : +Boolean(box.isConnected && mayGoOn))));
    },
    // After a click, a box that has not grown may show another list, from wherever it was left.
    async rewind() {
      for (const [box, { end, recycles }] of reached) {
        if (box.scrollHeight > end || !recycles) continue;
        reached.delete(box);
        await stopAt(box, 0);
      }
    },
    forgetBoxes: () => void ((reached = new Map()), (round = null)),
  };
}
