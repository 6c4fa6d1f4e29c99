// Fetches the history that the cluster keeps of a topology, and turns its counts into rates.

import { get, pathOf } from "./api.js";
import { OUTCOMES, total } from "./format.js";

export const STEP = 10_000; // ms, the usual span of a point

const PERIOD = 3000; // ms between two requests
export const BREAK = 2000; // ms; a shorter time between two points is no gap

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
      const { now, runs } = await get(this.path);
      [this.points, this.error] = [(runs ?? []).flatMap((run) => pointsOf(run, Date.parse(now))), null];
    } catch (error) {
      this.error = error.message;
    }
  }
}

function pointsOf(run, now) {
  const points = (run.points ?? []).map(ratesOf);
  // The counts of a point that is still growing lag behind its span, so its rates start too low.
  if (points.length > 1 && now - points.at(-1).from < STEP / 2) points.pop();
  return points.map((point, i) => ({ ...point, joined: i > 0 && point.from - points[i - 1].to < BREAK }));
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
