// The page of the whole cluster.

import { get } from "./api.js";
import { badge, html, note, section, table } from "./dom.js";
import { MISSES, count, duration, percent, total } from "./format.js";

export const hasEnded = (topology) => topology.state === "finished" || topology.state === "failed";

export const stateOf = (topology) => (topology.halted ? "halted" : topology.state);

const link = (topology) => html("a", { href: `#/topologies/${topology.name}` }, topology.name);

export function clusterPage() {
  let cluster;
  return {
    title: "Cluster",
    async load() {
      try {
        cluster = await get("cluster");
      } catch (error) {
        if (error.body?.nodes) cluster = error.body; // without a leader, the nodes are what to look at
        throw error;
      }
    },
    render: () => cluster && [html("h1", {}, "Cluster"), !cluster.error && [topologies(cluster), supervisors(cluster)], nodes(cluster)],
  };
}

function topologies({ topologies }) {
  const rows = topologies.toReversed().sort((a, b) => hasEnded(a) - hasEnded(b));
  return section("topologies", "Topologies", rows.length === 0 ? note("No topology has been submitted.") : table(rows,
    ["Name", link],
    ["Version", (t) => t.version, "number"],
    ["State", (t) => [badge(stateOf(t)), t.stall && [" ", badge("stalled")], t.troubles && ` ${t.troubles[0].text.split("\n")[0]}`], "wrap"],
    ["Workers", (t) => t.workers.length, "number"],
    ["Roots", (t) => count(t.outcomes.emitted), "number"],
    ["Missed", (t) => count(total(t.outcomes, MISSES)), "number"],
    ["Level", (t) => percent(t.level), "number"],
    ["Time", (t) => duration(t.elapsed_ns), "number"]));
}

function supervisors({ supervisors, topologies }) {
  const workersOn = ({ name }) => topologies.filter((t) => !hasEnded(t)).flatMap((t) =>
    t.workers.filter((w) => w.supervisor === name).map((w) => html("span", { class: "chip" }, link(t), ` worker ${w.index}`)));
  return section("supervisors", "Supervisors", supervisors.length === 0 ? note("No supervisor has joined.") : table(supervisors,
    ["Name", (s) => [s.name, ["leaving", "flapping"].map((state) => s[state] && [" ", badge(state)])]],
    ["Class", (s) => s.class],
    ["Tags", (s) => s.tags?.join(", ")],
    ["Platform", (s) => s.platform],
    ["Slots in use", (s) => [html("meter", { value: s.slots - s.free, max: s.slots }), ` ${s.slots - s.free} of ${s.slots}`]],
    ["Runs", workersOn]));
}

function nodes({ nodes, leader }) {
  const state = (n) => (n.name === leader ? "leader" : !n.up ? "down" : n.voter ? "follower" : "joining");
  return section("nodes", "Nimbus", nodes.length === 0 ? note("One node, inside the running program.") : table(nodes,
    ["Node", (n) => n.name],
    ["Address", (n) => n.address],
    ["State", (n) => badge(state(n))]));
}
