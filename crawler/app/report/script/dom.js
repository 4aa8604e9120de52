// Making elements, and wording numbers. Strings only ever become text nodes.

export function el(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value != null && value !== false) element.setAttribute(name, value);
  }
  return fill(element, ...children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(child => child || child === 0));
  return element;
}

export const card = (title, ...children) => el("section", {class: "card"}, title && el("h3", {}, title), children);
export const heading = (...children) => el("h2", {tabindex: -1}, children);
export const note = (...children) => el("p", {class: "note"}, children);
export const quiet = (...children) => el("span", {class: "quiet"}, children);
export const template = id => document.getElementById(id)?.content.cloneNode(true);

/** The notes on what the report leaves out of these lists. */
export const cuts = (...lists) => [...template("cuts").children].filter(it => lists.includes(it.dataset.list));

export const number = new Intl.NumberFormat("en").format;
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

export function size(bytes) {
  const power = [1, 2, 3].filter(it => bytes >= 999.5 * 1000 ** (it - 1)).length;
  const value = bytes / 1000 ** power;
  return `${value.toFixed(power && value < 99.95 ? 1 : 0)} ${["B", "kB", "MB", "GB"][power]}`;
}
