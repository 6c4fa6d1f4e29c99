// The charts of a topology's history, with its events marked.

import { html, key, svg } from "./dom.js";
import { toneOf } from "./events.js";
import { OUTCOMES, brief, clock, duration, elapsed, moment, percent } from "./format.js";
import { hasEnded } from "./health.js";
import { BREAK, STEP } from "./history.js";

const HEIGHT = 132, LEFT = 54, RIGHT = 6, TOP = 14, BOTTOM = 20;
const GAP = 12, PADDING = 30; // as in style.css
const MINUTE = 60_000;
const REACH = 6; // how near to an event's mark the pointer has to be, in pixels

// Charts keeps what the reader has chosen: the span of time, and the moment that the pointer is on.
export class Charts {
  #span = null;
  #pointer = null;

  constructor(redraw) {
    this.redraw = redraw;
  }

  render(topology, { points, error }, events, pageWidth) {
    if (hasEnded(topology) && points.length === 0) return null;
    const columns = pageWidth >= 1150 ? 4 : pageWidth >= 600 ? 2 : 1;
    const width = (pageWidth - GAP * (columns - 1)) / columns - PADDING;
    const frame = this.#frame(topology, points, events, width);
    const choose = (label, span) => html("button", { "aria-pressed": String(span === this.#span), onclick: () => ((this.#span = span), this.redraw()) }, label);
    return html("div", { id: "history" },
      html("div", { class: "range" },
        html("p", { id: "caption", class: "muted" }, error ? `The history is not up to date: ${error}` : caption(frame)),
        html("div", { class: "roots" }, choose("Fit", null), choose("5 min", 5 * MINUTE), choose("15 min", 15 * MINUTE), choose("1 h", 60 * MINUTE))),
      html("div", { class: `charts columns-${columns}` }, specs(topology, frame.points).map((spec) => chart(spec, frame))));
  }

  // frame is what all charts share: the stretch of time, and what lies in it.
  #frame(topology, all, allEvents, width) {
    const live = !hasEnded(topology);
    const end = live ? Date.parse(topology.at) : Math.max(...all.map(({ to }) => to));
    const span = this.#span ?? MINUTE * ([1, 2, 3, 5, 10, 15, 20, 30, 45].find((minutes) => end - (all[0]?.from ?? end) <= minutes * MINUTE) ?? 60);
    const plot = width - LEFT - RIGHT;
    const x = (time) => LEFT + Math.min(1, Math.max(0, 1 - (end - time) / span)) * plot;
    const points = all.filter((point) => point.to > end - span);
    const events = allEvents.map((event) => ({ ...event, time: Date.parse(event.at) }))
      .filter((event) => (event.topology || toneOf(event)) && event.time > end - span && event.time <= end + STEP);
    const pointer = this.#pointer === null ? null : end - (1 - this.#pointer) * span;
    const point = (share) => ((this.#pointer = share), this.redraw());
    const follow = (event) => point(Math.min(1, Math.max(0, (event.clientX - event.currentTarget.getBoundingClientRect().left - LEFT) / plot)));
    return {
      width, end, span, live, x, points, events, pointer, gaps: gapsOf(all, end).filter(({ to }) => to > end - span),
      shown: pointer === null ? points.findLast(({ to }) => end - to < 2 * STEP) : points.findLast(({ from, to }) => from <= pointer && pointer <= to),
      handlers: { onpointermove: follow, onpointerdown: follow, onpointerleave: (event) => event.pointerType === "mouse" && point(null) },
    };
  }
}

// A point is coarse if nimbus had no leader for much of it, and so knows only its sums.
const isCoarse = ({ from, to }) => to - from > 2 * STEP;

// gapsOf returns the stretches after the first point in which the cluster took no figures.
function gapsOf(points, end) {
  const gaps = points.filter(isCoarse);
  let reached = Infinity;
  points.toSorted((a, b) => a.from - b.from).forEach(({ from, to }, i) => {
    if (from - reached >= BREAK) gaps.push({ from: reached, to: from });
    reached = i === 0 ? to : Math.max(reached, to);
  });
  return end - reached > 2 * STEP ? [...gaps, { from: reached, to: end }] : gaps;
}

function caption({ pointer, events, gaps, shown, x }) {
  if (pointer === null) {
    return html("span", { class: "legend" }, events.length > 0 && key("mark", "event"), gaps.length > 0 && key("gap", "not sampled"));
  }
  const near = events.filter(({ time }) => Math.abs(x(time) - x(pointer)) <= REACH);
  return [html("b", {}, clock(pointer)), " ", [
    ...near.map(({ text }) => text),
    !shown && "no figures",
    shown && isCoarse(shown) && `the mean of ${elapsed(shown.to - shown.from)}`,
    shown?.uncounted && "the level is unknown, since roots were lost uncounted",
  ].filter(Boolean).join(" · ")];
}

function specs(topology, points) {
  const outcomes = OUTCOMES.filter((outcome) => points.some((point) => point[outcome] > 0));
  const lowest = Math.min(topology.guarantee || 1, ...points.map((point) => point.level ?? 1));
  return [
    {
      title: "Level", format: percent, series: [["level", "level"]], limit: ["guarantee", topology.guarantee],
      range: [[0.98, 0.9, 0.8, 0.5].find((floor) => floor < lowest) ?? 0, 1],
    },
    { title: "Outcomes, roots/s", format: brief, series: outcomes.map((outcome) => [outcome, outcome]), stacked: true },
    { title: "Latency", format: duration, series: [["p50", "p50"], ["p90", "p90"], ["p99", "p99"]], limit: ["deadline", topology.deadline_ns] },
    { title: "Throughput, roots/s", format: brief, series: [["emitted", "emitted"], ["onTime", "on time"]] },
  ];
}

// roundUp returns the next figure whose half is round too.
function roundUp(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * [1, 1.2, 1.6, 2, 3, 4, 5, 6, 8, 10].find((step) => step * unit >= value);
}

// stretches splits points where the history has a gap, or a point has no value.
function stretches(points, valueOf) {
  const all = [];
  points.forEach((point, i) => {
    if (valueOf(point) === null) return;
    if (i > 0 && point.joined && valueOf(points[i - 1]) !== null) all.at(-1).push(point);
    else all.push([point]);
  });
  return all;
}

function chart({ title, format, series, limit: [limitName, limit] = [], stacked, range }, frame) {
  const { width, points, x, shown } = frame;
  const valueOf = (point, i) => (stacked ? series.slice(0, i + 1).reduce((sum, [field]) => sum + point[field], 0) : point[series[i][0]]);
  const highest = Math.max(0, ...series.map((_, i) => Math.max(...points.map((point) => valueOf(point, i)))));
  const fits = limit > 0 && (range || highest === 0 || limit < 20 * highest); // or else it would flatten the lines
  const [low, high] = range ?? [0, roundUp(1.05 * Math.max(highest, fits ? limit : 0) || 2)];

  const y = (value) => HEIGHT - BOTTOM - ((value - low) / (high - low)) * (HEIGHT - TOP - BOTTOM);
  const rule = (value, kind) => svg("line", { class: kind, x1: LEFT, x2: width - RIGHT, y1: y(value), y2: y(value) });
  const path = (stretch, i) => {
    const at = (time, point) => `${x(time).toFixed(1)} ${y(valueOf(point, i)).toFixed(1)}`;
    const [first, last] = [stretch[0], stretch.at(-1)];
    const corners = (point) => (isCoarse(point) ? [point.from, point.to] : [(point.from + point.to) / 2]).map((time) => at(time, point));
    const line = `M${[at(first.from, first), ...stretch.flatMap(corners), at(last.to, last)].join("L")}`;
    return stacked ? `${line}V${y(0)}H${x(first.from).toFixed(1)}Z` : line;
  };
  const shape = ([field], i) => svg("path", {
    class: `${stacked ? "area" : "line"} ${field}`, d: stretches(points, (point) => valueOf(point, i)).map((stretch) => path(stretch, i)).join(""),
  });

  return html("section", {},
    html("h2", {}, title),
    svg("svg", { width, height: HEIGHT, role: "img", "aria-label": title, ...frame.handlers },
      svg("g", {}, frame.gaps.map(({ from, to }) => svg("rect", { class: "gap", x: x(from), width: x(to) - x(from), y: TOP, height: HEIGHT - TOP - BOTTOM }))),
      [low, (low + high) / 2, high].map((value) => [
        rule(value, "grid"),
        (highest > 0 || fits || range) && svg("text", { class: "tick", x: LEFT - 6, y: y(value) + 4, "text-anchor": "end" }, format(value)),
      ]),
      series.map(shape).reverse(),
      fits && rule(limit, "limit"),
      timeAxis(frame)),
    html("div", { class: "legend" },
      series.map(([field, label]) => key(field, `${label} `, html("b", {}, shown?.[field] == null ? "–" : format(shown[field])))),
      limit > 0 && key("limit", `${limitName} `, html("b", {}, format(limit)))));
}

function timeAxis({ width, end, span, live, events, pointer, x }) {
  const upright = (time, kind) => svg("line", { class: kind, x1: x(time), x2: x(time), y1: TOP - 4, y2: HEIGHT - BOTTOM });
  return svg("g", {},
    svg("text", { class: "tick", x: LEFT, y: HEIGHT - 4 }, live ? `${elapsed(span)} ago` : clock(end - span)),
    svg("text", { class: "tick", x: width - RIGHT, y: HEIGHT - 4, "text-anchor": "end" }, live ? "now" : clock(end)),
    events.map((event) => svg("g", { class: `mark ${toneOf(event)}` },
      svg("title", {}, `${moment(event.time)} ${event.text}`), upright(event.time), svg("path", { d: `M${x(event.time)} ${TOP - 3}l-4 -7h8z` }))),
    pointer !== null && upright(pointer, "pointer"));
}
