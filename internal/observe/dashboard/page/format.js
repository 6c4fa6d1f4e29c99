// Writes figures as the gale command does.

export const OUTCOMES = ["complete", "partial", "late", "rejected", "expired", "shed", "failed", "lost"];
export const MISSES = OUTCOMES.slice(2);

export const total = (ledger, outcomes = OUTCOMES) => outcomes.reduce((sum, outcome) => sum + ledger[outcome], 0);

export const count = (n) => Math.round(n).toLocaleString("en-US");

const compact = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 3 });
export const brief = (n) => compact.format(n);

export function duration(ns) {
  const units = [[3600e9, "h", 2], [60e9, "min", 2], [1e9, "s", 1], [1e6, "ms", 1], [1e3, "µs", 1]];
  const [size, name] = units.find(([size, , least]) => Math.abs(ns) >= 0.9995 * size * least) ?? [1, "ns"];
  return ns === 0 ? "0" : `${Number((ns / size).toPrecision(3))} ${name}`;
}

// A level is rounded down, so that it is never overstated.
export const percent = (fraction) => `${Math.floor(fraction * 1e4 + (fraction < 0.9999 ? 1e-7 : 0)) / 100}%`;

// elapsed writes milliseconds in whole units, for ages that the reader watches grow.
export function elapsed(ms) {
  const [size, name] = [[86400e3, "days"], [3600e3, "h"], [60e3, "min"]].find(([size]) => ms >= 2 * size) ?? [1000, "s"];
  return `${Math.max(0, Math.floor(ms / size))} ${name}`;
}

export const clock = (time) => new Date(time).toLocaleTimeString("en-GB");

// moment is the time of day, with the date unless that is today's.
export function moment(time) {
  const date = new Date(time), today = date.toDateString() === new Date().toDateString();
  return today ? clock(date) : `${date.toLocaleDateString("en-GB", { day: "numeric", month: "short" })} ${clock(date)}`;
}

export const age = (time, now) => duration((new Date(now) - new Date(time)) * 1e6);
