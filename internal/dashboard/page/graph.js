// Draws a topology's fork graph: across the page if it fits, and otherwise down it.

import { html, key, section, svg } from "./dom.js";
import { MISSES, brief, duration, total } from "./format.js";
import { layout } from "./layout.js";

const BOX = { width: 128, height: 78 };
const GATE = { width: 44, height: 44 };
const SMALLEST = 0.8; // the scale below which text is hard to read

const isGate = (node) => ["race", "join", "merge"].includes(node.kind);
const sizeOf = (node) => (isGate(node) ? GATE : BOX);
const clip = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);

// missing holds, for each node, the misses a second that it is blamed for now.
export function graph({ nodes, edges }, missing, pageWidth) {
  const room = pageWidth - 30;
  let drawing = arrange(nodes, edges, true);
  if (drawing.width * SMALLEST > room) drawing = arrange(nodes, edges, false);
  const scale = Math.max(SMALLEST, Math.min(1.1, room / drawing.width));
  const forks = new Set(nodes.map((node) => node.fork));
  const routes = edges.map((edge, i) => ({ edge, route: drawing.routes[i] })).sort((a, b) => !!a.edge.longest - !!b.edge.longest);
  return section("graph", "Graph",
    html("div", { class: "scroll" },
      svg("svg", { viewBox: `-4 -4 ${drawing.width} ${drawing.height}`, width: drawing.width * scale, height: drawing.height * scale },
        routes.map(({ edge, route }) => drawEdge(edge, route, nodes, drawing.point)),
        nodes.map((node, i) => {
          const [x, y] = drawing.point(drawing.places[i].along, drawing.places[i].across);
          return svg("g", { class: "node", transform: `translate(${x} ${y})` },
            svg("title", {}, `${node.name}: ${node.kind}`), isGate(node) ? drawGate(node) : drawBox(node, missing?.[i] > 0));
        }))),
    html("div", { class: "legend" },
      key("longest", "longest path"),
      forks.has("concurrent") && key("branch", "concurrent fork or join: all branches finish"),
      forks.has("conditional") && key("branch conditional", "conditional fork, a race: the first wins"),
      edges.some((edge) => edge.detached) && key("branch detached", "missed roots"),
      key("within", "time of a call, of its budget"),
      key("over", "over budget")));
}

function arrange(nodes, edges, sideways) {
  const sizes = nodes.map(sizeOf).map(({ width, height }) => (sideways ? { along: width, across: height } : { along: height, across: width }));
  const { size, places, routes } = layout(sizes, edges, sideways ? { along: edges.length > 12 ? 28 : 56, across: 14 } : { along: 28, across: 10 });
  const point = (along, across) => (sideways ? [along, across] : [across, along]);
  const [width, height] = point(size.along + 8, size.across + 8);
  return { width, height, places, routes, point };
}

function drawEdge(edge, route, nodes, point) {
  const [first, last] = [route[0], route.at(-1)];
  const tip = last.along - last.size.along / 2;
  let d = `M${point(first.along + first.size.along / 2, first.across)}`;
  route.slice(1).forEach((place, i) => {
    const from = route[i].along + route[i].depth / 2, to = place.along - place.depth / 2 - 6, middle = (from + to) / 2;
    d += `L${point(from, route[i].across)}C${point(middle, route[i].across)} ${point(middle, place.across)} ${point(to, place.across)}`;
  });
  const kind = edge.detached ? "detached" : nodes[edge.from].fork;
  return svg("g", { class: `edge ${kind} ${edge.longest ? "longest" : ""}` },
    svg("title", {}, `${nodes[edge.from].name} → ${nodes[edge.to].name}: ${edge.output ?? ""} ${edge.grouping}`),
    svg("path", { d: `${d}L${point(tip - 6, last.across)}` }),
    svg("polygon", { points: [point(tip, last.across), point(tip - 8, last.across - 4.5), point(tip - 8, last.across + 4.5)].join(" ") }));
}

function drawGate({ kind, name }) {
  const r = GATE.width / 2;
  if (kind === "merge") return [svg("circle", { class: "gate", r }), svg("text", { class: "word", y: 3 }, "merge")];
  return [
    svg("circle", { class: `gate ${kind}`, r }),
    svg("text", { class: "word", y: -4 }, clip(name, 6)),
    svg("text", { class: "word fork", y: 9 }, kind),
  ];
}

function drawBox(node, missing) {
  const left = -BOX.width / 2 + 8, right = -left, top = -BOX.height / 2;
  const text = (x, y, kind, content) => svg("text", { x, y: top + y, class: kind, "text-anchor": x === right && "end" }, content);
  const bar = (kind, share) => svg("rect", { class: kind, x: left, y: top + 40, width: (right - left) * share, height: 5, rx: 2 });
  const misses = total(node.misses, MISSES), over = node.budget_ns > 0 && node.length_ns > node.budget_ns;
  let time = node.length_ns > 0 ? duration(node.length_ns) : "no calls";
  if (node.kind === "spout") time = node.lag ? `spout, lag ${brief(node.lag)}` : "spout";
  else if (node.budget_ns > 0) time += ` of ${duration(node.budget_ns)}`;
  return [
    svg("rect", { class: `box ${node.kind} ${missing ? "missing" : ""}`, x: -BOX.width / 2, y: top, ...BOX, rx: node.kind === "spout" ? 16 : 6 }),
    text(left, 18, "name", clip(node.name, node.tasks > 1 ? 11 : 14)),
    node.tasks > 1 && text(right, 18, "muted", `×${node.tasks}`),
    text(left, 34, over ? "bad" : "", time),
    node.budget_ns > 0 && [bar("track", 1), bar(over ? "over" : "within", Math.min(1, node.length_ns / node.budget_ns))],
    text(left, 59, "muted", "queue"),
    text(right, 59, "", brief(node.queue)),
    text(left, 72, "muted", "misses"),
    text(right, 72, misses > 0 ? "bad" : "", brief(misses)),
  ];
}
