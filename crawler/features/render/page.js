// Called in each document before the page's own scripts. It notes the work that they leave pending, keeps the
// document from being replaced, and gives tab.py the three functions at the end.
(loadsImages) => {
  if (window === top && location.href === "about:blank") return;

  const SHORT_TIMER = 1000; // A longer timer is waited for only while the page is blank.
  const BLANK_TEXT = 30; // Enough for "Loading, please wait...".
  const MAX_STOPS = 50; // Places that one round of scrolling stops at.
  const MAX_NAVIGATIONS = 100;

  // The page may replace any of these.
  const { setTimeout, clearTimeout, requestAnimationFrame, Element, Promise, Set, URL } = window;
  const postTask = scheduler.postTask.bind(scheduler);
  const now = performance.now.bind(performance);

  const timers = new Set();
  const shadowRoots = new Set();
  const observed = new Set();
  const scrollers = new Set();
  const navigations = new Set();
  let changes = 0;
  let wantsFrame = false;
  let hasSlowWork = false;

  const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
  const idle = () => postTask(() => {}, { priority: "background" });
  // A document whose loading was stopped may never get another frame.
  const frame = () => Promise.race([new Promise((resolve) => requestAnimationFrame(resolve)), sleep(3000)]);

  let hasLoaded = false;
  const loaded = new Promise((resolve) => addEventListener("load", resolve)).then(() => (hasLoaded = true));

  const mutations = new MutationObserver(() => changes++);
  const watch = (root) =>
    mutations.observe(root, { subtree: true, childList: true, characterData: true, attributeFilter: ["href"] });
  watch(document);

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
    if (delay > SHORT_TIMER) return;
    timers.add(id);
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
    shadowRoots.add(root);
    watch(root);
  });
  after(IntersectionObserver.prototype, "observe", (_, [element]) => {
    if (element.localName !== "a") observed.add(element); // Routers watch links only to prefetch them.
    scrollers.add(window);
    wantsFrame = true;
  });
  after(EventTarget.prototype, "addEventListener", (_, [type], target) => {
    if (type === "scroll" || type === "scrollend") scrollers.add(target ?? window);
  });

  // Ways out of the document. Cancelling a navigation here, and not at its request, lets parsing go on.

  function leadsTo(url) {
    if (url && navigations.size < MAX_NAVIGATIONS) navigations.add(url);
  }
  if (window === top) {
    navigation.addEventListener("navigate", (event) => {
      if (event.destination.sameDocument) return;
      if (event.downloadRequest === null) leadsTo(event.destination.url);
      event.preventDefault();
    });
  }
  window.open = (url) => {
    if (url && URL.canParse(url, document.baseURI)) leadsTo(new URL(url, document.baseURI).href);
    return null;
  };
  addEventListener("submit", (event) => event.preventDefault(), true);
  HTMLFormElement.prototype.submit = History.prototype.back = History.prototype.go = window.close = () => {};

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

  // What tab.py calls.

  function isBlank() {
    if (!document.body) return true;
    if (document.querySelector("a[href]") || shadowRoots.size) return false;
    return document.body.innerText.trim().length < BLANK_TEXT;
  }

  function allShadowRoots() {
    const roots = new Set([document, ...shadowRoots]);
    for (const root of roots) {
      for (const element of root.querySelectorAll("*")) if (element.shadowRoot) roots.add(element.shadowRoot);
    }
    return [...roots].slice(1);
  }

  const has = (selector) => [document, ...shadowRoots].some((root) => root.querySelector(selector));

  // Resolves once the document has loaded and has stopped changing. A clock or a carousel never stops, so
  // timers and changes are waited for no longer than `patience`.
  async function settle(patience, selector) {
    // Stopping a document skips its load event, and reopening it makes it incomplete again.
    while (!hasLoaded && document.readyState !== "complete") await Promise.race([sleep(100), loaded]);
    while (selector && !has(selector)) await sleep(50);
    const deadline = now() + patience;
    for (let calm = 0; calm < 2; ) {
      const before = changes;
      if (wantsFrame) {
        wantsFrame = false;
        await frame();
      }
      await idle();
      const isWaiting = timers.size || (hasSlowWork && isBlank());
      const isBusy = now() < deadline && (isWaiting || changes !== before);
      calm = isBusy ? 0 : calm + 1;
      if (isBusy && isWaiting) await sleep(20);
    }
  }

  const boxes = () => [...scrollers].map((it) => (it instanceof Element ? it : document.scrollingElement));
  const height = () => document.scrollingElement?.scrollHeight;

  function moveTo(place) {
    let hasMoved = false;
    for (const box of boxes()) {
      const before = box?.scrollTop;
      box?.scrollTo({ top: place(box), behavior: "instant" });
      hasMoved ||= box?.scrollTop !== before;
    }
    return hasMoved;
  }

  // One round: to each element that waits to be seen, and then to the end. False if nothing would notice.
  let scrolledAt = -1;
  async function scroll() {
    if (scrolledAt === changes) return false;
    // The browser keeps the end in view as the page grows above it, so the end must be left to be met again.
    if (scrolledAt >= 0 && moveTo((box) => box.scrollTop - 2 * box.clientHeight)) await frame().then(idle);
    scrolledAt = changes;
    if (loadsImages) for (const image of document.querySelectorAll("[loading=lazy]")) image.loading = "eager";
    if (window.onscroll || document.onscroll) scrollers.add(window);
    if (!scrollers.size) return loadsImages;
    const heightBefore = height();
    let stops = 0;
    for (const element of [...observed]) {
      if (element.getBoundingClientRect().top >= innerHeight && ++stops <= MAX_STOPS) {
        element.scrollIntoView({ behavior: "instant", block: "center" });
        await frame().then(idle);
      }
    }
    const hasMoved = height() > heightBefore || moveTo((box) => box.scrollHeight) || stops > 0;
    wantsFrame ||= hasMoved;
    return hasMoved || loadsImages;
  }

  function snapshot(limit, selector) {
    const root = document.documentElement;
    let html = "";
    if (root) {
      // Rules that a script has inserted are in no element's text, and a saved page needs them.
      for (const style of loadsImages ? document.querySelectorAll("style:empty") : []) {
        const rules = Array.from(style.sheet?.cssRules ?? [], (rule) => rule.cssText);
        style.textContent = rules.join("\n").replace(/<\//g, "<\\/");
      }
      const doctype = document.doctype ? new XMLSerializer().serializeToString(document.doctype) : "";
      const shell = document.implementation.createHTMLDocument("").importNode(root, false).outerHTML;
      const end = shell.lastIndexOf("</");
      html = doctype + shell.slice(0, end) + root.getHTML({ shadowRoots: allShadowRoots() }) + shell.slice(end);
    }
    const isMatched = !selector || has(selector);
    return [html.slice(0, limit + 1).toWellFormed(), location.href, [...navigations], isMatched, isBlank()];
  }

  Object.defineProperty(window, "__crawler", { value: Object.freeze({ settle, scroll, snapshot }) });
}
