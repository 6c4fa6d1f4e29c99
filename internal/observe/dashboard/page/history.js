// Fetches the history that the cluster keeps of a topology, and turns its counts into rates.

import { get, pathOf } from "./api.js";
import { OUTCOMES, total } from "./format.js";

export const STEP = 10_000; // ms, the usual span of a point

const PERIOD = 3000; // ms between two requests
const SHORTEST = 2000; // ms; workers report a few times a second, so a rate over less would jitter

export class History {
  // points are in the order of their runs. One is joined if it goes on where the one before it ends.
  points = [];
  error;
  #asked = -Infinity;

  // Without an id, the history is that of all runs of the name.
  constructor(topology) {
    this.path = pathOf(topology, "history");
  }

  async load() {
    if (performance.now() - this.#asked < PERIOD) return;
    this.#asked = performance.now();
    try {
      [this.points, this.error] = [((await get(this.path)).runs ?? []).flatMap(pointsOf), null];
    } catch (error) {
      this.error = error.message;
    }
  }
}

function pointsOf(run) {
  const points = (run.points ?? []).map(ratesOf);
  if (points.length > 1 && points.at(-1).to - points.at(-1).from < SHORTEST) points.pop();
  return points.map((point, i) => ({ ...point, joined: i > 0 && point.from - points[i - 1].to < SHORTEST }));
}

function ratesOf({ at, span_ns: span, ledger, level, uncounted, latency }) {
  const to = Date.parse(at), rate = (n) => (span > 0 ? (n * 1e9) / span : 0);
  const counts = Object.fromEntries(["emitted", ...OUTCOMES].map((name) => [name, ledger?.[name] ?? 0]));
  return {
    from: to - span / 1e6,
    to,
    ...Object.fromEntries(Object.entries(counts).map(([name, n]) => [name, rate(n)])),
    onTime: rate(counts.complete + counts.partial),
    level: total(counts) > 0 && !uncounted ? level : null,
    uncounted,
    p50: latency?.p50_ns ?? null,
    p90: latency?.p90_ns ?? null,
    p99: latency?.p99_ns ?? null,
  };
}
