// The page of the whole cluster.

import { addressOf } from "./address.js";
import { get, query } from "./api.js";
import { badge, html, note, section, table } from "./dom.js";
import { Timeline } from "./events.js";
import { MISSES, count, duration, moment, total } from "./format.js";
import { hasEnded, recentLevel, since, stateBadge, verdictBadge, wholeLevel } from "./health.js";

const link = ({ name }, run) => html("a", { href: addressOf({ name, run }) }, name);

export function clusterPage(redraw) {
  const timeline = new Timeline((after) => `events${query({ after })}`, redraw);
  let cluster;
  return {
    title: () => (cluster?.topologies && faults(cluster)[0]) || "Cluster",
    async load() {
      try {
        cluster = await get("cluster");
      } catch (error) {
        // Without a leader the nodes are what to look at, and the rest stays as it was last seen.
        if (error.body?.nodes) cluster = { ...cluster, nodes: error.body.nodes, leader: null };
        throw error;
      }
      await timeline.load();
    },
    render: () => [
      html("h1", {}, "Cluster"),
      cluster?.topologies && [overview(cluster), topologies(cluster), supervisors(cluster)],
      cluster && nodes(cluster),
      cluster?.topologies && [timeline.render(), endedRuns(cluster)],
    ],
  };
}

// faults says in a few words each what is wrong in the cluster now.
function faults({ topologies, supervisors_down: down, nodes }) {
  const some = (things, one, many) => things.length > 0 && `${things.length} ${things.length === 1 ? one : many}`;
  return [
    some(current(topologies).filter((t) => t.health.tone === "bad"), "topology needs attention", "topologies need attention"),
    some(down ?? [], "supervisor is down", "supervisors are down"),
    some(nodes.filter((n) => !n.up), "node is down", "nodes are down"),
  ].filter(Boolean);
}

// current returns the runs that have not ended, and those that failed and were the last of their name. The newest comes first.
const current = (all) => all.filter((t) => !hasEnded(t) || (t.state === "failed" && !all.some((other) =>
  other.name === t.name && other !== t && (!hasEnded(other) || all.indexOf(other) > all.indexOf(t))))).toReversed();

function overview(cluster) {
  const wrong = faults(cluster);
  return html("section", { id: "verdict", class: wrong.length > 0 ? "bad" : "good" },
    html("h2", {}, html("b", {}, wrong.join(", ") || "nothing is wrong")));
}

const health = (t) => [
  verdictBadge(t), " ", stateBadge(t), " ", html("span", { class: "muted" }, since(t)), t.health.tone !== "good" && html("div", {}, t.health.reason),
];

function topologies({ topologies }) {
  const rows = current(topologies);
  // The oldest live run of a name is the current one. A newer one is still waiting to take over.
  const isStandby = (t) => rows.findLast((other) => other.name === t.name) !== t;
  return section("topologies", "Topologies", rows.length === 0 ? note("No topology is running.") : table(rows,
    ["Name", (t) => link(t, isStandby(t) && t.id), "name"],
    ["Health", health, "wrap"],
    ["Level, 1 min", recentLevel, "number"],
    ["Missed, 1 min", (t) => t.recent && count(total(t.recent.outcomes, MISSES)), "number"],
    ["Roots", (t) => count(t.outcomes.emitted), "number"],
    ["Workers", (t) => t.workers.length, "number"],
    ["Version", (t) => t.version, "number"],
    ["Time", (t) => duration(t.elapsed_ns), "number"]));
}

function endedRuns({ topologies }) {
  const rows = topologies.filter(hasEnded).toReversed();
  return rows.length > 0 && section("ended", "Ended runs", table(rows,
    ["Name", (t) => link(t, t.id), "name"],
    ["End", health, "wrap"],
    ["Level", wholeLevel, "number"],
    ["Missed", (t) => count(total(t.outcomes, MISSES)), "number"],
    ["Roots", (t) => count(t.outcomes.emitted), "number"],
    ["Version", (t) => t.version, "number"],
    ["Time", (t) => duration(t.elapsed_ns), "number"]));
}

function supervisors({ supervisors: up, supervisors_down: down, topologies }) {
  const supervisors = [...(down ?? []), ...up];
  const workersOn = ({ name }) => topologies.filter((t) => !hasEnded(t)).flatMap((t) =>
    t.workers.filter((w) => w.supervisor === name).map((w) => html("span", { class: "chip" }, link(t), ` worker ${w.index}`)));
  const state = (s) => (s.down_since
    ? [badge("down"), " ", html("span", { class: "muted" }, `since ${moment(s.down_since)}`)]
    : [badge(s.leaving ? "leaving" : "up"), s.flapping && [" ", badge("flapping")]]);
  return section("supervisors", "Supervisors", supervisors.length === 0 ? note("No supervisor has joined.") : table(supervisors,
    ["Name", (s) => s.name, "name"],
    ["State", state, "plain"],
    ["Class", (s) => s.class],
    ["Tags", (s) => s.tags?.join(", "), "chips"],
    ["Platform", (s) => s.platform],
    ["Slots in use", (s) => !s.down_since && [html("meter", { value: s.slots - s.free, max: s.slots }), ` ${s.slots - s.free} of ${s.slots}`]],
    ["Runs", workersOn, "chips"]));
}

function nodes({ nodes, leader }) {
  const state = (n) => (!n.up ? "down" : n.name === leader ? "leader" : n.voter ? "follower" : "joining");
  return section("nodes", "Nimbus", nodes.length === 0 ? note("One node, inside the running program.") : table(nodes,
    ["Node", (n) => n.name, "name"],
    ["State", (n) => badge(state(n)), "plain"],
    ["Address", (n) => n.address]));
}
