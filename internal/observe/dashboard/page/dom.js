// Builds and updates elements. Strings only ever become text nodes or attribute values.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "onclick") element.onclick = value;
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

export const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// patch gives an element the children of another. It keeps the nodes that are there, and with them
// the reader's focus, selection and scroll positions.
export function patch(element, wanted) {
  const children = [...wanted.childNodes];
  while (element.childNodes.length > children.length) element.lastChild.remove();
  children.forEach((child, i) => {
    const old = element.childNodes[i];
    if (!old) element.append(child);
    else if (old.nodeName !== child.nodeName) old.replaceWith(child);
    else if (old.nodeType !== Node.TEXT_NODE) patchElement(old, child);
    else if (old.data !== child.data) old.data = child.data;
  });
}

function patchElement(old, wanted) {
  for (const name of old.getAttributeNames()) if (!wanted.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of wanted.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  old.onclick = wanted.onclick;
  patch(old, wanted);
}

export const section = (id, title, ...children) => html("section", { id }, html("h2", {}, title), children);

export const note = (text) => html("p", { class: "muted" }, text);

export const badge = (word) => html("span", { class: `badge ${word}` }, word);

export const key = (kind, ...label) => html("span", { class: "key" }, html("i", { class: kind }), label);

// A column is [title, cell], or [title, cell, "number"]. One in which no row has anything is left out.
export function table(rows, ...columns) {
  const shown = columns
    .map(([title, cell, kind]) => ({ title, kind, cells: rows.map(cell) }))
    .filter(({ cells }) => cells.some((cell) => (Array.isArray(cell) ? cell.length > 0 : cell || cell === 0)));
  return html("div", { class: "scroll" },
    html("table", {},
      html("thead", {}, html("tr", {}, shown.map((c) => html("th", { class: c.kind }, c.title)))),
      html("tbody", {}, rows.map((_, i) => html("tr", {}, shown.map((c) => html("td", { class: c.kind }, c.cells[i])))))));
}
