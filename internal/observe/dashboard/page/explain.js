// Shows the causes of recent misses, and sampled roots as waterfalls.

import { html, key, note, section } from "./dom.js";
import { OUTCOMES, count, duration } from "./format.js";
import { story } from "./waterfall.js";

// Samples holds one set of sampled roots still, so that the reader can go through them. It takes a newer set
// on request, and when the headline changes before the reader has chosen a root.
export class Samples {
  #latest;
  #held;
  #chosen;

  constructor(redraw) {
    this.redraw = redraw;
  }

  offer(explanation) {
    this.#latest = explanation;
    const outdated = !this.#held?.roots.length || this.#held.headline !== explanation.headline;
    if (outdated && !this.#chosen) this.#held = explanation;
  }

  render() {
    const { roots } = this.#held, root = this.#chosen ?? roots[0];
    const button = (attributes, label, act) => html("button", { ...attributes, onclick: () => (act(), this.redraw()) }, label);
    const ordered = roots.toSorted((a, b) => OUTCOMES.indexOf(b.outcome) - OUTCOMES.indexOf(a.outcome) || b.latency_ns - a.latency_ns);
    return section("explain", "Where the time went", !root ? note("No root has been sampled yet.") : [
      html("div", { class: "roots" },
        button({ id: "newer" }, "↻ Newer samples", () => ([this.#held, this.#chosen] = [this.#latest, null])),
        ordered.map((r) => button({ "aria-pressed": String(r === root) }, key(r.outcome, `${r.outcome} ${duration(r.latency_ns)}`), () => (this.#chosen = r)))),
      story(root),
      causes(this.#latest),
    ]);
  }
}

// causes lists the commonest of the last minute's misses, if there is more than the headline's.
function causes({ causes }) {
  return causes?.length > 1 && html("p", { id: "causes" }, html("span", { class: "muted" }, "Commonest causes in the last minute: "),
    causes.slice(0, 5).map(({ text, missed }) => html("span", { class: "chip" }, `${text} `, html("b", {}, count(missed)))));
}
