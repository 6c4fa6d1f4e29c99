// The buttons that change a topology. Each asks first, and acts only on the run that was shown.

import { download, pathOf, post } from "./api.js";
import { ask } from "./dialog.js";
import { html } from "./dom.js";
import { hasEnded } from "./health.js";

export function actions(topology) {
  const change = (verb, text, { body = () => ({}), ...rest } = {}) =>
    ask({ verb, subject: topology.name, text, ...rest }, () => post(pathOf(topology, verb.toLowerCase()), body()));
  const button = (verb, onclick) => html("button", { id: verb.toLowerCase(), onclick }, verb);
  return !hasEnded(topology) && html("div", { class: "buttons" },
    topology.state === "paused"
      ? button("Resume", () => change("Resume", "Its spouts admit roots again."))
      : button("Pause", () => change("Pause", "Its spouts admit no more roots. A live source sheds what grows too old.")),
    button("Rebalance", () => change("Rebalance", "New workers take over. Only the numbers that you change are sent.", resize(topology))),
    button("Kill", () => change("Kill", "Its spouts stop, the roots in flight finish, and its workers exit.", { danger: true })));
}

// resize leaves out the fields that the reader has not changed, since someone else may have changed those since.
function resize({ workers, nodes }) {
  const input = (name, value) => html("input", { name, type: "number", min: 1, max: 1024, value: value || null });
  const change = (field) => (field.value && field.value !== field.defaultValue ? field.valueAsNumber : undefined);
  const size = input("workers", workers.length);
  const tasks = nodes.filter((node) => ["spout", "bolt", "sink"].includes(node.kind)).map((node) => [node.name, input(`tasks-${node.name}`, node.tasks)]);
  return {
    fields: [html("label", {}, "Workers", size), tasks.map(([name, field]) => html("label", {}, `Tasks of ${name}`, field))],
    body: () => ({ workers: change(size), parallelism: Object.fromEntries(tasks.map(([name, field]) => [name, change(field)])) }),
  };
}

export function profile(topology, { index }) {
  const kind = html("select", {}, ["cpu", "heap", "allocs", "goroutine"].map((kind) => html("option", {}, kind)));
  ask({
    verb: "Profile", subject: `worker ${index} of ${topology.name}`,
    text: "Open the file with go tool pprof. A CPU profile takes 10 s.", fields: html("label", {}, "Kind", kind),
  }, () => download(pathOf(topology, `workers/${index}/profiles/${kind.value}`), `${topology.name}-${index}-${kind.value}.pprof`));
}
