// Turns a topology's running totals into rates, for as long as its page is open.

import { MISSES, OUTCOMES, total } from "./format.js";

export const SPAN = 300_000; // ms

// Busy workers report four times a second, so a rate over less than this would jitter.
const SMOOTHING = 2500; // ms

export class History {
  points = [];
  #recent = [];

  add(detail) {
    const now = { ...detail, time: Date.parse(detail.at) };
    const last = this.#recent.at(-1);
    if (last && (last.id !== now.id || total(now.outcomes) < total(last.outcomes))) this.#recent = [];
    while (this.#recent.length > 1 && now.time - this.#recent[1].time >= SMOOTHING) this.#recent.shift();
    const before = this.#recent[0];
    if (before && now.time > before.time) this.points.push(between(before, now));
    this.#recent.push(now);
    this.points = this.points.filter((point) => now.time - point.time <= SPAN);
  }
}

function between(before, now) {
  const seconds = (now.time - before.time) / 1000;
  const rate = (of) => Math.max(0, of(now) - of(before)) / seconds;
  const roots = now.tally.roots - before.tally.roots;
  const quantile = quantiles(before.latency.buckets, now.latency.buckets);
  return {
    time: now.time,
    emitted: rate((t) => t.outcomes.emitted),
    onTime: rate((t) => t.outcomes.complete + t.outcomes.partial),
    ...Object.fromEntries(OUTCOMES.map((outcome) => [outcome, rate((t) => t.outcomes[outcome])])),
    level: roots > 0 ? Math.max(0, 1 - (shortfall(now.tally) - shortfall(before.tally)) / roots) : null,
    p50: quantile(0.5),
    p90: quantile(0.9),
    p99: quantile(0.99),
    misses: now.nodes.map((_, i) => rate((t) => total(t.nodes[i].misses, MISSES))),
  };
}

// A straggler counts as a whole root, as in the level.
const shortfall = (tally) => tally.shortfall + (tally.stragglers ?? 0);

// quantiles returns those of the durations that were added to a histogram.
function quantiles(before, now) {
  const old = new Map(before.map(({ ns, n }) => [ns, n]));
  const added = now.map(({ ns, n }) => ({ ns, n: n - (old.get(ns) ?? 0) })).filter(({ n }) => n > 0);
  const all = added.reduce((sum, { n }) => sum + n, 0);
  return (q) => {
    let seen = 0;
    return added.find(({ n }) => (seen += n) >= q * all)?.ns ?? null;
  };
}
