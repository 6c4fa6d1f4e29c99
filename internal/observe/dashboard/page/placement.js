// What nimbus knows of a topology's speed on each class of hardware, and what it advises.

import { badge, html, note, section, table } from "./dom.js";
import { brief, count, moment } from "./format.js";

const rate = (perSecond) => (perSecond < 100 ? brief(perSecond) : count(perSecond));

export function matrix({ rates, anchor, moves, reason } = {}) {
  const cell = (component, kind) => {
    const found = rates.find((r) => r.component === component && r.class === kind);
    if (found?.source === "failed") return "failed";
    return found ? html("span", { title: found.source }, found.source === "inferred" && "~", rate(found.per_s)) : "–";
  };
  return section("matrix", "Throughput by class, in calls a second on one slot",
    !rates?.length ? note("No rate has been measured yet.") : table([...new Set(rates.map((r) => r.component))],
      ["Component", (component) => component, "name"],
      ...[...new Set(rates.map((r) => r.class))].sort().map((kind) => [kind || "no class", (component) => cell(component, kind), "number"])),
    anchor && note(`Nimbus does not move it automatically: ${anchor}.`),
    moves > 0 && note(`Moves so far: ${moves}. Reason for the latest move: ${reason}.`));
}

export function autoscaling({ slots, suspended, limit, decisions }) {
  return section("autoscaling", "Autoscaling",
    note(slots ? `Nimbus scales it between ${slots.min} and ${slots.max} slots.` : "Autoscaling is off."),
    suspended && note(`That is suspended, since ${suspended}.`),
    limit && html("p", { class: "notice warn" }, `It needs more than it can get: ${limit}.`),
    decisions?.length > 0 && table(decisions.toReversed(),
      ["Time", (d) => moment(d.at), "plain"],
      ["Decision", (d) => badge(d.action, "decision"), "plain"],
      ["Workers", (d) => count(d.workers), "number"],
      ["Slots of each", (d) => count(d.slots), "number"],
      ["Tasks", (d) => Object.entries(d.parallelism ?? {}).map(([name, n]) => html("span", { class: "chip" }, `${name} ×${n}`)), "chips"],
      ["Reason", (d) => d.reason, "wrap"]));
}

// Advice takes the node up to a second to work out, so it is asked for once, and then on request.
export function advice(text, ask) {
  return section("advice", "Advice", html("pre", {}, text), html("button", { onclick: ask }, "Refresh advice"));
}
