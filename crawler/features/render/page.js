// Called in each document before the page's own scripts. It notes the work that they leave pending, keeps the
// document from being replaced, and gives visit.py the functions at the end. `parts` are the other scripts here.
(loadsImages, parts) => {
  if (window === top && location.href === "about:blank") return;

  const SHORT_TIMER = 1000; // A longer timer is waited for only while the page is blank.
  const BLANK_TEXT = 30; // Enough for "Loading, please wait...".
  const SLOW_TIMER = 5000; // Up to this, one that a click has set is waited for before clicking ends.
  const MAX_NAVIGATIONS = 100;

  // The page may replace these too.
  const postTask = scheduler.postTask.bind(scheduler);
  const now = performance.now.bind(performance);

  const timers = new Map(); // With the order in which they were set.
  const shadowRoots = new Map(); // By their hosts.
  const observers = new Set();
  const observed = new Set();
  const listeners = new Set();
  const navigations = new Set();
  let changes = 0;
  let wantsFrame = false;
  let hasSlowWork = false;
  let timersSet = 0;
  let slowUntil = 0;
  let isActing = false;
  let isLeaving = false;

  const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
  const idle = () => postTask(() => {}, { priority: "background" });
  // A document whose loading was stopped may never get another frame.
  const frame = () => Promise.race([new Promise((resolve) => requestAnimationFrame(resolve)), sleep(3000)]);

  let hasLoaded = false;
  const loaded = new Promise((resolve) => addEventListener("load", resolve)).then(() => (hasLoaded = true));

  const mutations = new MutationObserver(() => changes++);
  function onRoot(observe) {
    observers.add(observe);
    for (const root of [document, ...shadowRoots.values()]) observe(root);
  }
  onRoot((root) => mutations.observe(root, { subtree: true, childList: true, characterData: true, attributeFilter: ["href"] }));

  function after(owner, name, note) {
    owner[name] = new Proxy(owner[name], {
      apply(original, self, args) {
        const result = Reflect.apply(original, self, args);
        note(result, args, self);
        return result;
      },
    });
  }

  // Pending work.

  function expect(id, delay) {
    if (delay > SHORT_TIMER && delay <= SLOW_TIMER) slowUntil = Math.max(slowUntil, now() + Number(delay));
    if (delay > SHORT_TIMER) return;
    timers.set(id, timersSet++);
    setTimeout(() => timers.delete(id), delay); // Timers of one delay fire in order.
  }
  after(window, "setTimeout", (id, [, delay]) => {
    hasSlowWork ||= delay > SHORT_TIMER;
    expect(id, delay);
  });
  after(window, "setInterval", (id, [, delay]) => {
    hasSlowWork = true;
    expect(id, delay);
  });
  for (const name of ["clearTimeout", "clearInterval"]) after(window, name, (_, [id]) => timers.delete(id));
  for (const name of ["requestAnimationFrame", "requestIdleCallback"]) after(window, name, () => (wantsFrame = true));
  for (const [owner, name] of [[IDBFactory, "open"], [window.LockManager, "request"], [window.CacheStorage, "open"]]) {
    if (!owner) continue; // Some exist only on secure pages.
    after(owner.prototype, name, () => {
      hasSlowWork = true;
      expect({}, 100);
    });
  }
  window.Worker = new Proxy(Worker, {
    construct(...args) {
      hasSlowWork = true;
      expect({}, 300);
      return Reflect.construct(...args);
    },
  });
  after(Element.prototype, "attachShadow", (root) => {
    shadowRoots.set(root.host, root);
    for (const observe of observers) observe(root);
  });
  after(IntersectionObserver.prototype, "observe", (_, [element]) => {
    if (element.localName !== "a") observed.add(element); // Routers watch links only to prefetch them.
    listeners.add(window);
    wantsFrame = true;
  });
  after(EventTarget.prototype, "addEventListener", (_, [type], target) => {
    if (type === "scroll" || type === "scrollend") listeners.add(target ?? window);
  });

  // Ways out of the document. Cancelling a navigation here, and not at its request, lets parsing go on.
  // An action's navigation gets as far as its request, which visit.py takes over.

  function leadsTo(url) {
    if (url && navigations.size < MAX_NAVIGATIONS) navigations.add(url);
  }
  if (window === top) {
    navigation.addEventListener("navigate", (event) => {
      if (event.destination.sameDocument) return;
      if (isActing && event.downloadRequest === null && event.destination.url.startsWith("http")) return void (isLeaving = true);
      if (event.downloadRequest === null) leadsTo(event.destination.url);
      event.preventDefault();
    });
  }
  window.open = (url) => {
    if (url && URL.canParse(url, document.baseURI)) leadsTo(new URL(url, document.baseURI).href);
    return null;
  };
  addEventListener("submit", (event) => isActing || event.preventDefault(), true);
  HTMLFormElement.prototype.submit = new Proxy(HTMLFormElement.prototype.submit, {
    apply: (submit, form) => void (isActing && submit.call(form)),
  });
  History.prototype.back = History.prototype.go = window.close = () => {};

  // A service worker would outlive the page, and answer the next one's requests. Some apps wait for theirs
  // before they start, so they are given one that does nothing.
  if (window.ServiceWorkerContainer) {
    const nothing = async () => null;
    const active = Object.assign(new EventTarget(), { state: "activated", scriptURL: "", postMessage() {} });
    const registration = Object.assign(new EventTarget(), {
      ...{ active, installing: null, waiting: null, scope: `${location.origin}/` },
      ...{ update: async () => registration, unregister: async () => true, showNotification: nothing },
      pushManager: { getSubscription: nothing, permissionState: async () => "denied" },
    });
    ServiceWorkerContainer.prototype.register = async () => registration;
    Object.defineProperty(ServiceWorkerContainer.prototype, "ready", { get: async () => registration });
  }

  // An image that is not fetched has no events, and some apps preload theirs before they start.
  if (!loadsImages) {
    const source = Object.getOwnPropertyDescriptor(HTMLImageElement.prototype, "src");
    after(source, "set", (_, __, image) => {
      expect(setTimeout(() => image.isConnected || image.dispatchEvent(new Event("load"))), 0);
    });
    Object.defineProperty(HTMLImageElement.prototype, "src", source);
    HTMLImageElement.prototype.decode = async () => {};
  }

  // What visit.py calls.

  function isBlank() {
    if (!document.body) return true;
    if (document.querySelector("a[href]") || shadowRoots.size) return false;
    return document.body.innerText.trim().length < BLANK_TEXT;
  }

  function allShadowRoots() {
    const roots = new Set([document, ...shadowRoots.values()]);
    for (const root of roots) {
      for (const element of root.querySelectorAll("*")) if (element.shadowRoot) roots.add(element.shadowRoot);
    }
    return [...roots].slice(1);
  }

  // Resolves once the document has loaded and has stopped changing, and says whether it has begun to navigate.
  // A clock or a carousel never stops, so timers and changes are waited for no longer than `patience`.
  async function settle(patience, firstTimer = 0) {
    // Stopping a document skips its load event, and reopening it makes it incomplete again.
    while (!hasLoaded && !isLeaving && document.readyState !== "complete") await Promise.race([sleep(100), loaded]);
    const deadline = now() + patience;
    for (let calm = 0; calm < 2 && !isLeaving; ) {
      const before = changes;
      if (wantsFrame) {
        wantsFrame = false;
        await frame();
      }
      await idle();
      const isWaiting = [...timers.values()].some((order) => order >= firstTimer) || (hasSlowWork && isBlank());
      const isBusy = now() < deadline && (isWaiting || changes !== before);
      calm = isBusy ? 0 : calm + 1;
      if (isBusy && isWaiting) await sleep(20);
    }
    return [isLeaving, (isLeaving = false)][0];
  }

  addEventListener("pointerdown", () => (slowUntil = 0), true);
  // Waits for the slow timers that were set since the last click. False if there are none.
  async function linger() {
    const left = slowUntil - now();
    return left > 0 && sleep(left).then(() => true);
  }

  function loadLazyImages() {
    const lazy = document.querySelectorAll("[loading=lazy]");
    for (const image of lazy) image.loading = "eager";
    return lazy.length > 0;
  }

  function snapshot(limit) {
    const root = document.documentElement;
    let [html, url] = ["", location.href];
    if (root) {
      // Rules that a script has inserted are in no element's text, and a saved page needs them.
      for (const style of loadsImages ? document.querySelectorAll("style:empty") : []) {
        const rules = Array.from(style.sheet?.cssRules ?? [], (rule) => rule.cssText);
        style.textContent = rules.join("\n").replace(/<\//g, "<\\/");
      }
      const doctype = document.doctype ? new XMLSerializer().serializeToString(document.doctype) : "";
      const whole = rows.whole();
      if (whole) url = rows.home(); // Its links are absolute, and its rows are those of every page since then.
      const shell = document.implementation.createHTMLDocument("").importNode(root, false).outerHTML;
      const end = shell.lastIndexOf("</");
      html = doctype + (whole ?? shell.slice(0, end) + root.getHTML({ shadowRoots: allShadowRoots() }) + shell.slice(end));
    }
    return [html.slice(0, limit + 1).toWellFormed(), url, [...navigations], isBlank()];
  }

  const shadowOf = (node) => shadowRoots.get(node) ?? node.shadowRoot;
  const parentOf = (node) => node.parentNode ?? node.host;
  const rows = parts.rows({ shadowOf, parentOf, onRoot });
  const shared = { rows, listeners, observed, shadowOf, parentOf, allShadowRoots, frame, idle, sleep, settle };
  const scrolling = parts.scrolling({ ...shared, changes: () => changes, timersSet: () => timersSet });
  const act = (is) => void (isActing = is);
  const forget = () => void (rows.forget(), scrolling.forgetBoxes());
  const { save, load } = rows;
  const items = (kind) => [kind, Object.entries(window[kind])];
  const storage = () => ({ [location.origin]: Object.fromEntries(["localStorage", "sessionStorage"].map(items)) });
  const all = { settle, linger, loadLazyImages, snapshot, act, forget, save, load, storage, ...scrolling, ...parts.input({ ...shared, act }) };
  Object.defineProperty(window, "__crawler", { value: Object.freeze(all) });
}
