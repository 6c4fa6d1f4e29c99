// Shows what became of one root, and where its time went.

import { badge, html, key, note, svg, table } from "./dom.js";
import { duration, moment } from "./format.js";

export const story = (root) => [
  html("p", { class: "sentence" }, badge(root.outcome), ` ${moment(root.at)}, after ${duration(root.latency_ns)}. `, root.sentence),
  root.contents && html("pre", {}, root.contents),
  root.steps.length > 0 ? waterfall(root) : note("This root was not traced through the topology."),
];

function waterfall({ steps, deadline_ns: deadline }) {
  const began = (step) => step.start_ns + step.transit_ns + step.wait_ns;
  const end = Math.max(1, began(steps.at(-1)) + steps.at(-1).run_ns);
  const near = deadline > 0 && deadline < 3 * end;
  const whole = 1.02 * Math.max(end, near ? deadline : 0);
  const share = (ns) => `${(100 * ns) / whole}%`;
  const bar = (kind, from, length, y = 5, height = 12) =>
    length > 0 && svg("rect", { class: kind, x: share(from), width: share(Math.max(length, whole / 400)), y, height });
  const timeline = (step) => svg("svg", { class: "timeline", height: 22 },
    bar("budget", began(step), step.budget_ns, 1.5, 19),
    bar("transit", step.start_ns, step.transit_ns),
    bar("wait", step.start_ns + step.transit_ns, step.wait_ns),
    bar("run", began(step), step.run_ns),
    near && svg("line", { class: "limit", x1: share(deadline), x2: share(deadline), y1: 0, y2: 22 }));
  const time = (title, field) => [title, (step) => step[field] > 0 && duration(step[field]), "number"];
  return [
    table(steps,
      ["Component", (step) => step.component, "name"],
      [`0 to ${duration(whole / 1.02)}`, timeline, "wide"],
      time("Transit", "transit_ns"), time("Wait", "wait_ns"), time("Run", "run_ns"), time("Budget", "budget_ns"),
      ["Worker", (step) => step.worker, "number"]),
    html("div", { class: "legend" },
      key("transit", "transit"), key("wait", "waiting"), key("run", "execution"), key("budget", "budget"), near && key("limit", "deadline")),
  ];
}
