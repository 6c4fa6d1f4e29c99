// The page of one topology.

import { actions, profile } from "./actions.js";
import { get } from "./api.js";
import { charts } from "./charts.js";
import { hasEnded, stateOf } from "./cluster.js";
import { badge, html, key, note, section, table } from "./dom.js";
import { explain } from "./explain.js";
import { MISSES, OUTCOMES, age, clock, count, duration, percent, total } from "./format.js";
import { graph } from "./graph.js";
import { History } from "./history.js";
import { advice, autoscaling, matrix } from "./placement.js";

export function topologyPage(name, redraw) {
  const path = `topologies/${name}`, history = new History();
  let session, topology, explanation, chosen, log, reading, advised, advising;

  // A supervisor that is slow to answer must not hold up the figures.
  const readLog = () => (reading ??= get(`${path}/logs`)
    .catch((error) => ({ lines: log?.lines ?? [], error: error.message }))
    .then((answer) => ([log, reading] = [answer, null])));

  const advise = () => (advising = get(`${path}/advice`)
    .then((answer) => answer.text, (error) => error.message)
    .then((text) => (advised = text)));

  return {
    title: name,
    async load(current) {
      session = current;
      if (session.role === "full" && !session.local) readLog();
      [topology, explanation] = await Promise.all([get(path), get(`${path}/explain`)]);
      history.add(topology);
      if (!advising && topology.state === "running") advise();
    },
    render(width) {
      if (!topology) return null;
      const mayChange = session.role === "full";
      return [
        html("div", { class: "heading" },
          html("h1", {}, html("a", { href: "#/" }, "Cluster"), " / ", topology.name, " ", badge(stateOf(topology))),
          mayChange && actions(topology)),
        notices(topology, explanation),
        figures(topology),
        spouts(topology),
        applications(topology),
        (!hasEnded(topology) || history.points.some((point) => point.emitted > 0)) && charts(topology, history.points, width),
        graph(topology, history.points.at(-1)?.misses, width),
        explain(explanation, chosen, (root) => {
          chosen = root;
          redraw();
        }),
        components(topology),
        matrix(topology.placement),
        topology.autoscaling && autoscaling(topology.autoscaling),
        advising && !hasEnded(topology) && advice(advised, advise),
        workers(topology, mayChange),
        errors(topology, explanation),
        logs(log, session),
      ];
    },
  };
}

function notices(t, { summary }) {
  const notice = (kind, text) => text && html("p", { class: `notice ${kind}` }, text);
  return html("div", { id: "notices" },
    // A failure's trouble is only its first line.
    (t.troubles ?? []).map(({ kind, severity, text }) => notice(severity === "warning" ? "warn" : "bad", kind === "failed" ? t.failure : text)),
    (t.warnings ?? []).map((text) => notice("warn", text)),
    notice(total(t.outcomes, MISSES) > 0 ? "warn" : "", summary));
}

function figures(t) {
  const figure = (id, label, value, kind) => html("div", {}, html("dt", {}, label), html("dd", { id: `figure-${id}`, class: kind }, value));
  return html("dl", {},
    figure("emitted", "emitted", count(t.outcomes.emitted)),
    OUTCOMES.filter((o) => o === "complete" || t.outcomes[o] > 0).map((o) => figure(o, key(o, o), count(t.outcomes[o]))),
    figure("flight", "in flight", count(t.outcomes.emitted - total(t.outcomes))),
    figure("level", "level", percent(t.level), t.level < t.guarantee && "bad"),
    t.withheld > 0 && figure("withheld", "results withheld", count(t.withheld), "bad"),
    figure("p99", "p99", duration(t.latency.p99_ns)),
    figure("time", `version ${t.version}`, duration(t.elapsed_ns)),
    figure("recovery", "recovery", t.recovery),
    t.checkpointed && !hasEnded(t) && figure("checkpoint", "checkpoint age", age(t.checkpointed, t.at)));
}

function spouts({ spouts }) {
  return spouts.length > 1 && section("spouts", "Spouts", table(spouts,
    ["Name", (s) => s.name],
    ["Roots", (s) => count(s.outcomes.emitted), "number"],
    ...OUTCOMES.map((o) => [key(o, o), (s) => s.outcomes[o] > 0 && count(s.outcomes[o]), "number"]),
    ["Level", (s) => html("span", { class: s.level < s.guarantee && "bad" }, percent(s.level)), "number"],
    ["Guarantee", (s) => s.guarantee > 0 && percent(s.guarantee), "number"],
    ["p50", (s) => s.p50_ns > 0 && duration(s.p50_ns), "number"],
    ["p99", (s) => s.p99_ns > 0 && duration(s.p99_ns), "number"]));
}

function applications({ applications }) {
  return applications?.length > 0 && section("applications", "Applications of the pool", table(applications,
    ["Name", (a) => a.name],
    ["State", (a) => [a.state && badge(a.state), a.failure && ` ${a.failure}`], "wrap"],
    ["Roots", (a) => count(a.outcomes.emitted), "number"],
    ["Missed", (a) => count(total(a.outcomes, MISSES)), "number"],
    ["Level", (a) => percent(a.level), "number"]));
}

function components(t) {
  const number = (title, field, format = count) => [title, (n) => n[field] > 0 && format(n[field]), "number"];
  const chips = (entries) => entries.map(([name, value]) => html("span", { class: "chip" }, `${name} ${value.toLocaleString("en-US")}`));
  return section("components", "Components", table(t.components.map((c, i) => ({ ...c, ...t.nodes[i] })),
    ["Name", (n) => n.name],
    ["Kind", (n) => n.kind],
    number("Tasks", "tasks"), number("Calls", "calls"), number("Emitted", "emitted"),
    number("Length", "length_ns", duration), number("Budget", "budget_ns", duration), number("Overruns", "overruns"),
    ["Queue", (n) => count(n.queue), "number"],
    number("Lag", "lag"), number("Keys", "keys"),
    number("Released", "released"), number("Withheld", "withheld"), number("Unwritten", "unwritten"),
    ["Watermark age", (n) => n.watermark && age(n.watermark, t.at), "number"],
    ["Misses", (n) => chips(MISSES.filter((o) => n.misses[o] > 0).map((o) => [o, n.misses[o]]))],
    ["Custom metrics", (n) => chips([...Object.entries(n.counters ?? {}), ...Object.entries(n.gauges ?? {})])]));
}

function workers(t, mayProfile) {
  return section("workers", "Workers", table(t.workers,
    ["Worker", (w) => w.index],
    ["Supervisor", (w) => w.supervisor],
    ["PID", (w) => w.pid > 0 && w.pid, "number"],
    ["State", (w) => badge(w.state)],
    ["Components", (w) => w.components?.join(", "), "wrap"],
    ["", (w) => mayProfile && w.state === "running" && html("button", { onclick: () => profile(t, w) }, "Profile"), "number"]));
}

// errors lists those of the latest sampled roots, and then the first few of each component.
function errors(t, { roots }) {
  const all = [
    ...roots.filter((r) => r.outcome === "failed").map((r) => ({ at: r.at, where: r.cause.component, text: r.error })),
    ...t.components.flatMap((c) => (c.errors ?? []).map((text) => ({ where: c.name, text }))),
    ...(t.setback ? [{ where: "a worker's death", text: t.setback }] : []),
  ];
  const distinct = all.filter((e, i) => i === all.findIndex((other) => other.where === e.where && other.text === e.text));
  return section("errors", "Recent errors", distinct.length === 0 ? note("None.") :
    distinct.map((e) => [html("h3", {}, e.where, e.at && html("span", { class: "muted" }, ` at ${clock(e.at)}`)), html("pre", {}, e.text)]));
}

function logs(log, { role, local }) {
  let body = note("The workers have printed nothing.");
  if (local) body = note("The workers of a local run write to its standard error.");
  else if (role !== "full") body = note("A read-only session cannot see logs.");
  else if (log?.lines.length > 0) {
    body = html("div", { class: "log" }, html("pre", {}, log.lines.map((l) => `${clock(l.time)} worker ${l.worker}: ${l.text}`).join("\n")));
  }
  return section("logs", "Workers' logs", body, log?.error && html("p", { class: "notice warn" }, log.error));
}
