// The live charts of a topology.

import { html, key, svg } from "./dom.js";
import { OUTCOMES, brief, duration, percent } from "./format.js";

const HEIGHT = 132, LEFT = 54, RIGHT = 6, TOP = 10, BOTTOM = 20;
const GAP = 12, PADDING = 30; // as in style.css

export function charts(topology, points, pageWidth) {
  const columns = pageWidth >= 1150 ? 4 : pageWidth >= 600 ? 2 : 1;
  const width = (pageWidth - GAP * (columns - 1)) / columns - PADDING;
  const outcomes = OUTCOMES.filter((outcome) => points.some((point) => point[outcome] > 0));
  const lowest = Math.min(topology.guarantee || 1, ...points.map((point) => point.level ?? 1));
  return html("div", { class: `charts columns-${columns}` }, [
    { title: "Throughput, roots/s", format: brief, series: [["emitted", "emitted"], ["onTime", "on time"]] },
    { title: "Latency", format: duration, series: [["p50", "p50"], ["p90", "p90"], ["p99", "p99"]], limit: ["deadline", topology.deadline_ns] },
    { title: "Outcomes, roots/s", format: brief, series: outcomes.map((outcome) => [outcome, outcome]), stacked: true },
    {
      title: "Level", format: percent, series: [["level", "level"]], limit: ["guarantee", topology.guarantee],
      range: [[0.98, 0.9, 0.8, 0.5].find((floor) => floor < lowest) ?? 0, 1],
    },
  ].map((spec) => chart(spec, points, width)));
}

// roundUp returns the next figure whose half is round too.
function roundUp(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * [1, 1.2, 1.6, 2, 3, 4, 5, 6, 8, 10].find((step) => step * unit >= value);
}

function chart({ title, format, series, limit: [limitName, limit] = [], stacked, range }, points, width) {
  const valueOf = (point, i) => (stacked ? series.slice(0, i + 1).reduce((sum, [field]) => sum + point[field], 0) : point[series[i][0]]);
  const highest = Math.max(0, ...series.flatMap((_, i) => points.map((point) => valueOf(point, i))));
  const fits = limit > 0 && (range || highest === 0 || limit < 20 * highest); // or else it would flatten the lines
  const [low, high] = range ?? [0, roundUp(1.05 * Math.max(highest, fits ? limit : 0) || 2)];

  const latest = points.at(-1);
  const span = [30, 60, 120, 300].find((seconds) => !latest || latest.time - points[0].time <= seconds * 1000) ?? 300;
  const x = (point) => width - RIGHT - ((latest.time - point.time) / 1000 / span) * (width - LEFT - RIGHT);
  const y = (value) => HEIGHT - BOTTOM - ((value - low) / (high - low)) * (HEIGHT - TOP - BOTTOM);
  const rule = (value, kind) => svg("line", { class: kind, x1: LEFT, x2: width - RIGHT, y1: y(value), y2: y(value) });
  const line = (i) => points.map((point, at) => {
    const value = valueOf(point, i), joined = at > 0 && valueOf(points[at - 1], i) !== null;
    return value === null ? "" : `${joined ? "L" : "M"}${x(point).toFixed(1)} ${y(value).toFixed(1)}h0`;
  }).join("");
  const shape = ([field], i) => svg("path", stacked
    ? { class: `area ${field}`, d: `${line(i)}V${y(0)}H${x(points[0])}Z` }
    : { class: `line ${field}`, d: line(i) });

  return html("section", {},
    html("h2", {}, title),
    svg("svg", { width, height: HEIGHT, role: "img", "aria-label": title },
      [low, (low + high) / 2, high].map((value) => [
        rule(value, "grid"),
        (highest > 0 || fits) && svg("text", { class: "tick", x: LEFT - 6, y: y(value) + 4, "text-anchor": "end" }, format(value)),
      ]),
      svg("text", { class: "tick", x: LEFT, y: HEIGHT - 4 }, `${duration(span * 1e9)} ago`),
      svg("text", { class: "tick", x: width - RIGHT, y: HEIGHT - 4, "text-anchor": "end" }, "now"),
      latest && series.map(shape).reverse(),
      fits && rule(limit, "limit")),
    html("div", { class: "legend" },
      series.map(([field, label]) => key(field, `${label} `, html("b", {}, latest?.[field] == null ? "–" : format(latest[field])))),
      limit > 0 && key("limit", `${limitName} `, html("b", {}, format(limit)))));
}
