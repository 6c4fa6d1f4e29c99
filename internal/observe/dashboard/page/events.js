// The timeline of what has happened to a topology, or in the whole cluster.

import { addressOf } from "./address.js";
import { get } from "./api.js";
import { badge, html, note, section, table } from "./dom.js";
import { moment } from "./format.js";

const FAULTS = ["failed", "worker-died", "waiting", "abandoned", "unhealthy", "supervisor-down", "node-down", "link-down", "leader-lost"];
const RECOVERIES = ["recovered", "node-up", "link-up"];
const FEW = 8, MOST = 1000;

export const toneOf = ({ kind }) => (FAULTS.includes(kind) ? "bad" : RECOVERIES.includes(kind) ? "good" : "");

export class Timeline {
  // events are oldest first.
  events = [];
  #error;
  #open = false;

  // pathAfter returns the route of the events that follow a sequence number.
  constructor(pathAfter, redraw) {
    [this.pathAfter, this.redraw] = [pathAfter, redraw];
  }

  async load() {
    try {
      const { events } = await get(this.pathAfter(this.events.at(-1)?.seq));
      const known = this.events.at(-1)?.seq ?? -1; // another request may have been answered meanwhile
      [this.events, this.#error] = [[...this.events, ...(events ?? []).filter(({ seq }) => seq > known)].slice(-MOST), null];
    } catch (error) {
      this.#error = error.message;
    }
  }

  // render names the run of each event, unless that is the one shown.
  render(shown) {
    const { events } = this;
    const run = (e) => e.run && e.run !== shown?.id &&
      html("a", { href: addressOf({ name: e.topology, run: e.run }) }, shown ? `version ${e.version}` : `${e.topology} v${e.version}`);
    const toggle = () => ((this.#open = !this.#open), this.redraw());
    return section("events", "Events",
      events.length === 0 ? note("Nothing has happened yet.") : table(events.slice(this.#open ? 0 : -FEW).toReversed(),
        ["Time", (e) => moment(e.at), "plain"],
        ["Event", (e) => badge(e.kind.replaceAll("-", " "), toneOf(e)), "plain"],
        ["Run", run, "name"],
        ["What happened", (e) => e.text, "wrap wide"]),
      events.length > FEW && html("button", { id: "all-events", onclick: toggle }, this.#open ? "Show only the latest" : `Show all ${events.length}`),
      this.#error && note(`Newer events may be missing: ${this.#error}`));
  }
}
