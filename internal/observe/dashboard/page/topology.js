// The page of one topology.

import { actions, profile } from "./actions.js";
import { addressOf } from "./address.js";
import { get, pathOf } from "./api.js";
import { Charts } from "./charts.js";
import { badge, html, key, note, section, table } from "./dom.js";
import { Timeline } from "./events.js";
import { Samples } from "./explain.js";
import { MISSES, OUTCOMES, age, clock, count, duration, percent, total } from "./format.js";
import { graph } from "./graph.js";
import { hasEnded, notices, recentLevel, stateBadge, verdict, verdictBadge, wholeLevel } from "./health.js";
import { History } from "./history.js";
import { Lookup } from "./lookup.js";
import { advice, autoscaling, matrix } from "./placement.js";

// asked has the topology's name, and the id of a run unless the page is to follow the current one.
export function topologyPage(asked, redraw) {
  const charts = new Charts(redraw), lookup = new Lookup(asked, redraw);
  const history = new History(asked), timeline = new Timeline((after) => pathOf(asked, "events", { after }), redraw);
  let session, topology, explanation, run;

  return {
    title: () => (topology?.health.tone === "bad" ? `${asked.name}: ${topology.health.label}` : asked.name),
    async load(current) {
      session = current;
      const detail = await get(pathOf(asked));
      const [explained] = await Promise.all([get(pathOf(detail, "explain")), history.load(), timeline.load()]);
      if (detail.id !== topology?.id) run = new Run(detail, redraw);
      [topology, explanation] = [detail, explained];
      run.samples.offer(explanation);
      if (session.role === "full" && !session.local) run.readLog();
      if (!run.advised && topology.state === "running") run.advise();
      lookup.refresh();
    },
    render(width) {
      const mayChange = session?.role === "full";
      const heading = html("div", { class: "heading" },
        html("h1", {}, html("a", { href: "#/" }, "Cluster"), " / ", asked.name, topology && [" ", verdictBadge(topology), " ", stateBadge(topology)]),
        topology && mayChange && actions(topology));
      return !topology ? heading : [
        heading,
        asked.id && html("p", { id: "run", class: "muted" }, `This is version ${topology.version}, the run ${topology.id}. `,
          html("a", { href: addressOf({ name: asked.name }) }, "Go to the latest run")),
        verdict(topology, explanation),
        notices(topology),
        figures(topology),
        charts.render(topology, history, timeline.events, width),
        spouts(topology),
        applications(topology),
        graph(topology, explanation.culprits, width),
        run.samples.render(),
        lookup.render(),
        timeline.render(topology),
        components(topology),
        matrix(topology.placement),
        topology.autoscaling && autoscaling(topology.autoscaling),
        run.advised && !hasEnded(topology) && advice(run.advised, () => run.advise()),
        workers(topology, mayChange),
        errors(topology, explanation),
        logs(run.log, session),
      ];
    },
  };
}

// Run holds what the page has gathered about one run. Its requests may be slow, so the figures do not wait for them.
class Run {
  log;
  advised;
  #reading;

  constructor({ name, id }, redraw) {
    [this.name, this.id, this.samples] = [name, id, new Samples(redraw)];
  }

  async readLog() {
    if (this.#reading) return;
    this.#reading = true;
    this.log = await get(pathOf(this, "logs")).catch((error) => ({ lines: this.log?.lines ?? [], error: error.message }));
    this.#reading = false;
  }

  async advise() {
    this.advised ??= "Computing the advice.";
    this.advised = await get(pathOf(this, "advice")).then((answer) => answer.text, (error) => error.message);
  }
}

function figures(t) {
  const figure = (id, label, value, kind) => html("div", { "data-key": id }, html("dt", {}, label), html("dd", { id: `figure-${id}`, class: kind }, value));
  const { recent } = t;
  return html("div", { id: "figures" },
    !hasEnded(t) && section("recent", "Last minute", html("dl", {},
      figure("recent-level", "level", recentLevel(t) ?? "–"),
      figure("recent-roots", "roots ended", count(recent ? total(recent.outcomes) : 0)),
      figure("recent-missed", "missed", count(recent ? total(recent.outcomes, MISSES) : 0)))),
    section("totals", `Version ${t.version}, in ${duration(t.elapsed_ns)}`, html("dl", {},
      figure("emitted", "emitted", count(t.outcomes.emitted)),
      OUTCOMES.filter((o) => o === "complete" || t.outcomes[o] > 0).map((o) => figure(o, key(o, o), count(t.outcomes[o]))),
      figure("flight", "in flight", count(t.outcomes.emitted - total(t.outcomes))),
      figure("level", "level", wholeLevel(t), hasEnded(t) && !t.uncounted && t.level < t.guarantee && "bad"),
      t.withheld > 0 && figure("withheld", "results withheld", count(t.withheld)),
      figure("p99", "p99", duration(t.latency.p99_ns)),
      figure("recovery", "recovery", t.recovery),
      t.checkpointed && !hasEnded(t) && figure("checkpoint", "checkpoint age", age(t.checkpointed, t.at))),
    t.level_note && html("p", { id: "level-note", class: "muted" }, t.level_note)));
}

function spouts({ spouts }) {
  return spouts.length > 1 && section("spouts", "Spouts", table(spouts,
    ["Name", (s) => s.name, "name"],
    ["Roots", (s) => count(s.outcomes.emitted), "number"],
    ...OUTCOMES.map((o) => [key(o, o), (s) => s.outcomes[o] > 0 && count(s.outcomes[o]), "number"]),
    ["Level", wholeLevel, "number"],
    ["Last minute", recentLevel, "number"],
    ["Guarantee", (s) => s.guarantee > 0 && percent(s.guarantee), "number"],
    ["p50", (s) => s.p50_ns > 0 && duration(s.p50_ns), "number"],
    ["p99", (s) => s.p99_ns > 0 && duration(s.p99_ns), "number"]));
}

function applications({ applications }) {
  return applications?.length > 0 && section("applications", "Applications of the pool", table(applications,
    ["Name", (a) => a.name, "name"],
    ["State", (a) => [a.state && badge(a.state), a.failure && ` ${a.failure}`], "wrap"],
    ["Roots", (a) => count(a.outcomes.emitted), "number"],
    ["Missed", (a) => count(total(a.outcomes, MISSES)), "number"],
    ["Level", (a) => percent(a.level), "number"]));
}

function components(t) {
  const number = (title, field, format = count) => [title, (n) => n[field] > 0 && format(n[field]), "number"];
  const chips = (entries) => entries.map(([name, value]) => html("span", { class: "chip" }, `${name} ${value.toLocaleString("en-US")}`));
  return section("components", "Components", table(t.components.map((c, i) => ({ ...c, ...t.nodes[i] })),
    ["Name", (n) => n.name, "name"],
    ["Kind", (n) => n.kind],
    number("Tasks", "tasks"), number("Calls", "calls"), number("Emitted", "emitted"),
    number("Length", "length_ns", duration), number("Budget", "budget_ns", duration), number("Overruns", "overruns"),
    ["Queue", (n) => count(n.queue), "number"],
    number("Lag", "lag"), number("Keys", "keys"),
    number("Released", "released"), number("Withheld", "withheld"), number("Unwritten", "unwritten"),
    ["Watermark age", (n) => n.watermark && age(n.watermark, t.at), "number"],
    ["Misses", (n) => chips(MISSES.filter((o) => n.misses[o] > 0).map((o) => [o, n.misses[o]])), "chips"],
    ["Custom metrics", (n) => chips([...Object.entries(n.counters ?? {}), ...Object.entries(n.gauges ?? {})]), "chips"]));
}

function workers(t, mayProfile) {
  return section("workers", "Workers", table(t.workers,
    ["Worker", (w) => w.index],
    ["Supervisor", (w) => w.supervisor, "name"],
    ["PID", (w) => w.pid > 0 && w.pid, "number"],
    ["State", (w) => badge(w.state), "plain"],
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
