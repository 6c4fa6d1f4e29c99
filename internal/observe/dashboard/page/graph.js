// Draws a topology's fork graph: across the page if it fits, and otherwise down it.

import { html, key, section, svg } from "./dom.js";
import { MISSES, brief, duration, total } from "./format.js";
import { layout } from "./layout.js";

const BOX = { width: 128, height: 81 };
const SLIM = { width: 88, height: 94 };
const GATE = { width: 44, height: 44 };
const SMALLEST = 0.8; // the scale below which text is hard to read

const isGate = (node) => ["race", "join", "gather", "merge"].includes(node.kind);
const clip = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);

// culprits names the components that are to blame for the last minute's misses.
export function graph({ nodes, edges }, culprits, pageWidth) {
  const room = pageWidth - 30;
  let drawing;
  for (const [box, sideways] of [[BOX, true], [SLIM, true], [BOX, false], [SLIM, false]]) {
    drawing = arrange(nodes, edges, box, sideways);
    if (drawing.width * SMALLEST <= room) break;
  }
  const scale = Math.max(SMALLEST, Math.min(1.1, room / drawing.width));
  const forks = new Set(nodes.map((node) => node.fork));
  const routes = edges.map((edge, i) => ({ edge, route: drawing.routes[i] })).sort((a, b) => !!a.edge.longest - !!b.edge.longest);
  return section("graph", "Graph",
    html("div", { class: "scroll" },
      svg("svg", { viewBox: `-4 -4 ${drawing.width} ${drawing.height}`, width: drawing.width * scale, height: drawing.height * scale },
        routes.map(({ edge, route }) => drawEdge(edge, route, nodes, drawing.point)),
        nodes.map((node, i) => {
          const [x, y] = drawing.point(drawing.places[i].along, drawing.places[i].across);
          return svg("g", { class: `node ${node.kind !== "merge" && culprits?.includes(node.name) ? "culprit" : ""}`, transform: `translate(${x} ${y})` },
            svg("title", {}, `${node.name}: ${node.kind}`), isGate(node) ? drawGate(node) : drawBox(node, drawing.box));
        }))),
    html("div", { class: "legend" },
      key("longest", "longest path"),
      forks.has("concurrent") && key("branch", "concurrent fork or join: all branches finish"),
      forks.has("conditional") && key("branch conditional", "conditional fork, a race: the first wins"),
      forks.has("quorum") && key("branch quorum", "gather: those that answer in time count"),
      edges.some((edge) => edge.detached) && key("branch detached", "missed roots"),
      key("within", "call length, against its budget"),
      key("over", "over budget"),
      key("culprit", "causes misses now")));
}

function arrange(nodes, edges, box, sideways) {
  const sizes = nodes.map((node) => (isGate(node) ? GATE : box))
    .map(({ width, height }) => (sideways ? { along: width, across: height } : { along: height, across: width }));
  const { size, places, routes } = layout(sizes, edges, sideways ? { along: edges.length > 12 ? 30 : 64, across: 14 } : { along: 34, across: 8 });
  const point = (along, across) => (sideways ? [along, across] : [across, along]);
  const [width, height] = point(size.along + 8, size.across + 8);
  return { box, width, height, places, routes, point };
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

function drawBox(node, box) {
  const left = -box.width / 2 + 8, right = -left, top = -box.height / 2, bottom = -top - 3;
  const text = (x, y, kind, content) => svg("text", { x, y, class: kind, "text-anchor": x === right && "end" }, content);
  const bar = (kind, share) => svg("rect", { class: kind, x: left, y: bottom - 38, width: (right - left) * share, height: 5, rx: 2 });
  const misses = total(node.misses, MISSES), over = node.budget_ns > 0 && node.length_ns > node.budget_ns;
  const times = (node.kind === "spout"
    ? ["spout", node.lag > 0 && `lag ${brief(node.lag)}`]
    : [node.length_ns > 0 ? duration(node.length_ns) : "no calls", node.budget_ns > 0 && `of ${duration(node.budget_ns)}`]).filter(Boolean);
  const letters = Math.floor((right - left - (node.tasks > 1 ? 20 : 0)) / 7.5);
  return [
    svg("rect", { class: `box ${node.kind}`, x: -box.width / 2, y: top, ...box, rx: node.kind === "spout" ? 16 : 6 }),
    text(left, top + 18, "name", clip(node.name, letters)),
    node.tasks > 1 && text(right, top + 18, "muted", `×${node.tasks}`),
    (box === SLIM ? times : [times.join(" ")]).map((line, i) => text(left, top + 34 + 13 * i, over ? "bad" : "", line)),
    node.budget_ns > 0 && [bar("track", 1), bar(over ? "over" : "within", Math.min(1, node.length_ns / node.budget_ns))],
    text(left, bottom - 19, "muted", "queue"),
    text(right, bottom - 19, "", brief(node.queue)),
    text(left, bottom - 6, "muted", box === SLIM ? "miss" : "misses"),
    text(right, bottom - 6, "misses", brief(misses)),
  ];
}
