// Finds an action's element, and makes it ready for the input that acting.py then sends through the browser.
({ rows, shadowOf, parentOf, allShadowRoots, frame, act }) => {
  const PICKED = /^(date|time|datetime-local|month|week|color|range)$/; // Fields that take no typing.
  const UNTYPED = /^(checkbox|radio|file|button|submit|reset|image)$/;

  const spent = new WeakSet(); // Elements whose click has brought nothing new.
  let clicked;

  // A selector such as `my-list button` may also go on inside a shadow root.
  function matches(css, within = document) {
    let found = [...within.querySelectorAll(css)];
    if (found.length) return found;
    const roots = allShadowRoots();
    if (within === document) found = roots.flatMap((root) => [...root.querySelectorAll(css)]);
    for (const { index } of roots.length ? css.matchAll(/\s/g) : []) {
      const [outer, inner] = [css.slice(0, index), css.slice(index).replace(/^\s*>/, "")];
      if (found.length || !CSS.supports(`selector(${outer})`) || !CSS.supports(`selector(${inner})`)) continue;
      const hosts = matches(outer, within);
      found = roots.filter((root) => hosts.some((host) => holds(host, root))).flatMap((root) => [...root.querySelectorAll(inner)]);
    }
    return found;
  }

  function holds(outer, node) {
    while (node && node !== outer) node = node.assignedSlot ?? parentOf(node);
    return Boolean(node);
  }

  const boxOf = (element) => [...element.getClientRects()].find((box) => box.width && box.height);
  const isShown = (element) => element.checkVisibility({ visibilityProperty: true }) && boxOf(element);
  const isDisabled = (element) => element.matches(":disabled") || element.closest("[aria-disabled=true], .disabled");
  const named = ({ localName, id, classList }) => `<${localName}${id ? `#${id}` : classList[0] ? `.${classList[0]}` : ""}>`.slice(0, 80);

  function hitTest(element) {
    const box = boxOf(element) ?? element.getBoundingClientRect();
    const [x, y] = [box.left + box.width / 2, box.top + box.height / 2];
    let hit = document.elementFromPoint(x, y);
    for (let inner; (inner = hit && shadowOf(hit)?.elementFromPoint(x, y)) && inner !== hit; ) hit = inner;
    const isOwn = hit && (holds(element, hit) || hit === element.getRootNode().host || hit.closest("label")?.control === element);
    return isOwn ? { x, y } : { problem: hit ? `it is covered by ${named(hit)}` : "it is outside the screen", isCovered: Boolean(hit) };
  }

  async function aim(element) {
    let spot = hitTest(element);
    for (const block of ["center", "start", "end"]) {
      if (!spot.problem) break;
      element.scrollIntoView({ behavior: "instant", block, inline: "center" });
      await frame();
      spot = hitTest(element);
    }
    const isMoving = ({ playState, effect }) => playState === "running" && holds(effect.target, element) && effect.getComputedTiming().endTime < Infinity;
    if (document.getAnimations().some(isMoving)) return { problem: "it is still moving", isCovered: true };
    clicked = element;
    return spot;
  }

  function announce(element) {
    for (const type of ["input", "change"]) element.dispatchEvent(new Event(type, { bubbles: true, composed: true }));
  }

  function focusField(element, text) {
    const field = element.control ?? element;
    const isField = field.isContentEditable || field.localName === "textarea" || (field.localName === "input" && !UNTYPED.test(field.type));
    if (!isField || field.readOnly) return { problem: isField ? "it is read-only" : `it is a ${named(field)}, which takes no text` };
    field.focus();
    if (PICKED.test(field.type)) {
      Object.getOwnPropertyDescriptor(HTMLInputElement.prototype, "value").set.call(field, text);
      if (field.value !== text) return { problem: `the text is no ${field.type} in the form that HTML gives it` };
      announce(field);
      return { isDone: true };
    }
    if (field.getRootNode().activeElement !== field) return { problem: "it cannot get the focus, perhaps because of a dialog" };
    if (field.select) field.select();
    else getSelection().selectAllChildren(field);
    return { isPassword: field.type === "password" };
  }

  // With the other options disabled, the Home key chooses this one, and its events are then the browser's own.
  let endChoice = () => {};
  function focusOption(element, value) {
    if (element.localName !== "select") return { problem: `it is a ${named(element)}, and no <select>: use Click` };
    const options = [...element.options].filter((option) => !option.disabled);
    const option = options.find((it) => it.value === value) ?? options.find((it) => it.label.trim() === value);
    if (!option) return { problem: "it has no such option" };
    if (option.selected) return { isDone: true };
    const enable = () => options.forEach((it) => (it.disabled = false));
    for (const other of options) other.disabled = other !== option;
    element.getRootNode().addEventListener("input", enable, { capture: true, once: true });
    let hasChanged = false;
    element.addEventListener("input", () => (hasChanged = true), { once: true });
    element.focus();
    endChoice = () => {
      enable();
      if (hasChanged) return;
      option.selected = true; // A hidden element gets no keys.
      announce(element);
    };
    return {};
  }

  // What is needed to act on the first match that is shown, or else the problem.
  async function locate(css, purpose, value) {
    let found;
    try {
      found = matches(css);
    } catch {
      return { problem: "it is not a CSS selector", isFinal: true };
    }
    if (!found.length) return { problem: "nothing matches", isMissing: true };
    if (purpose === "wait") return {};
    if (purpose === "repeat") found = found.filter((element) => !spent.has(element));
    const shown = found.filter(isShown);
    // A styled <select> is often hidden behind its stand-in, and a styled checkbox behind its label.
    const element = shown.find((it) => !isDisabled(it)) ?? shown[0] ?? (purpose === "select" ? found[0] : [...(found[0]?.labels ?? [])].find(isShown));
    if (!element) return { problem: "it is hidden" };
    if (isDisabled(element)) return { problem: "it is disabled" };
    act(true);
    return purpose === "fill" ? focusField(element, value) : purpose === "select" ? focusOption(element, value) : { ...(await aim(element)), matches: shown.length };
  }

  return {
    locate,
    endChoice: () => endChoice(),
    noteClick: (css) => rows.note(matches(css)),
    spend: () => void (clicked && spent.add(clicked)),
  };
}
