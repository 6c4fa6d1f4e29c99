// Builds and updates elements. Strings only ever become text nodes or attribute values.

const HANDLERS = ["onclick", "onsubmit", "onpointermove", "onpointerdown", "onpointerleave"];

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (HANDLERS.includes(name)) element[name] = value;
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

export const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// patch gives an element the children of another. It keeps the nodes that are there, and with them the
// reader's focus, typing, selection and scroll positions. A child with an id or a data-key is only ever
// matched with its like, so it stays whatever comes and goes around it.
export function patch(element, wanted) {
  const kindOf = (node) => `${node.nodeName} ${node.id || node.dataset?.key || ""}`;
  const spare = Map.groupBy([...element.childNodes], kindOf);
  const children = [...wanted.childNodes].map((child) => {
    const old = spare.get(kindOf(child))?.shift();
    if (!old) return child;
    if (old.nodeType !== Node.TEXT_NODE) patchElement(old, child);
    else if (old.data !== child.data) old.data = child.data;
    return old;
  });
  for (const node of [...spare.values()].flat()) node.remove();
  let next = element.firstChild;
  for (const child of children) {
    if (child === next) next = next.nextSibling;
    else element.insertBefore(child, next);
  }
}

function patchElement(old, wanted) {
  for (const name of old.getAttributeNames()) if (!wanted.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of wanted.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  for (const name of HANDLERS) old[name] = wanted[name];
  patch(old, wanted);
}

export const section = (id, title, ...children) => html("section", { id }, html("h2", {}, title), children);

export const note = (text) => html("p", { class: "muted" }, text);

export const badge = (word, kind = word) => html("span", { class: `badge ${kind}` }, word);

export const key = (kind, ...label) => html("span", { class: "key" }, html("i", { class: kind }), label);

// A column is [title, cell], or [title, cell, kind], where the kind is "number", or one that style.css knows.
// One in which no row has anything is left out. On a narrow screen, each row is a block in which the cells carry their titles.
export function table(rows, ...columns) {
  const shown = columns
    .map(([title, cell, kind]) => ({ title, kind, cells: rows.map(cell) }))
    .filter(({ cells }) => cells.some((cell) => (Array.isArray(cell) ? cell.length > 0 : cell || cell === 0)));
  return html("div", { class: "scroll" },
    html("table", {},
      html("thead", {}, html("tr", {}, shown.map((c) => html("th", { class: c.kind }, c.title)))),
      html("tbody", {}, rows.map((_, i) => html("tr", {}, shown.map((c) =>
        html("td", { class: c.kind, "data-title": c.title.textContent ?? c.title }, c.cells[i])))))));
}
