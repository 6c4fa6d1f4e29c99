// Shows a topology's verdict: whether anything is wrong, since when, and why.

import { badge, html } from "./dom.js";
import { elapsed, moment, percent } from "./format.js";

export const hasEnded = (topology) => topology.state === "finished" || topology.state === "failed";

export const verdictBadge = ({ health }) => badge(health.label, `verdict ${health.tone}`);

// stateBadge shows the state, where that adds something to the verdict.
export function stateBadge({ state, halted, health }) {
  const word = halted ? "halted" : state;
  return word !== "running" && word !== health.label && badge(word);
}

// since takes the time from the node, since the browser's clock may differ.
export function since(topology, now) {
  const { since } = topology.health;
  return since && `${hasEnded(topology) ? "at" : "since"} ${moment(since)}${now ? `, ${elapsed(Date.parse(now) - Date.parse(since))} ago` : ""}`;
}

// decisive returns the trouble that the verdict rests on, while that lasts. Its text is newer and fuller than the reason.
const decisive = ({ troubles, health }) => troubles?.find(({ kind, verdict }) => verdict === health.verdict && kind === health.trouble);

// A failure's trouble is only its first line. The cause of misses is left to the summary.
const textOf = (trouble, topology) => (trouble.kind === "failed" ? topology.failure : (trouble.symptom ?? trouble.text));

// verdict is the top of a topology's page. The summary is that of the explanation.
export function verdict(topology, { headline, summary }) {
  const { label, tone, reason, clearing } = topology.health, trouble = decisive(topology);
  return html("section", { id: "verdict", class: tone },
    html("h2", {}, html("b", {}, label), " ", html("span", { class: "muted" }, since(topology, topology.at), clearing && ", and clearing")),
    html("p", { id: "reason" }, trouble ? textOf(trouble, topology) : [clearing && "It was: ", reason]),
    html("p", { id: "summary", class: !headline && "muted" }, summary));
}

// recentLevel is the level of the last minute, of a topology or one of its spouts.
export function recentLevel({ recent, guarantee }) {
  if (!recent) return null;
  return recent.uncounted ? "unknown" : html("span", { class: recent.level < guarantee && "bad" }, percent(recent.level));
}

// wholeLevel is the level of the whole run. After a loss of unknown size, the only safe bound is 0.
export const wholeLevel = ({ level, uncounted }) => (uncounted ? "unknown" : percent(level));

// notices lists the troubles that the verdict does not tell of. Only those that bear on it are red.
export function notices(t) {
  const notice = (kind, text) => html("p", { class: `notice ${kind}` }, text);
  return html("div", { id: "notices" },
    (t.troubles ?? []).filter((trouble) => trouble !== decisive(t)).map((trouble) => notice(trouble.verdict ? "bad" : "warn", textOf(trouble, t))),
    (t.warnings ?? []).map((text) => notice("warn", text)));
}
