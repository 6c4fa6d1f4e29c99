// Looks a root up by its id. The id is in the page's address, so the address can be shared.

import { addressOf, currentAddress } from "./address.js";
import { get, pathOf } from "./api.js";
import { html, note, section } from "./dom.js";
import { percent } from "./format.js";
import { story } from "./waterfall.js";

export class Lookup {
  #id;
  #answer;
  #asking = false;

  // Without an id in topology, all runs of the name are searched.
  constructor(topology, redraw) {
    [this.topology, this.redraw] = [topology, redraw];
  }

  // refresh asks until the root is found, since it may not have ended yet. What has been found holds still.
  async refresh() {
    const id = currentAddress().root, fresh = id !== this.#id;
    if (fresh) [this.#id, this.#answer] = [id, null];
    if (!id || this.#answer?.roots || (this.#asking && !fresh)) return;
    this.#asking = true;
    const answer = await get(pathOf(this.topology, "root", { id })).catch((error) => ({ error: error.message }));
    this.#asking = false;
    if (id !== currentAddress().root) return;
    this.#answer = answer;
    this.redraw();
    const box = document.querySelector("#lookup");
    if (fresh && box) {
      box.querySelector("input").value = id;
      box.scrollIntoView({ block: "nearest" });
    }
  }

  #addressOf(root) {
    return addressOf({ name: this.topology.name, run: this.topology.id, root });
  }

  #submit(event) {
    event.preventDefault();
    const id = event.currentTarget.querySelector("input").value;
    if (id !== this.#id) return void (location.hash = this.#addressOf(id));
    this.#id = null;
    this.refresh();
  }

  render() {
    const { roots, more, error } = this.#answer ?? {};
    return section("lookup", "Find a root",
      html("form", { role: "search", onsubmit: (event) => this.#submit(event) },
        html("input", { id: "root-id", type: "search", placeholder: "The id that its spout or caller gave it", "aria-label": "The root's id", autocomplete: "off", spellcheck: "false" }),
        html("button", {}, "Find")),
      error && html("p", { class: "notice warn" }, error),
      roots && html("h3", {}, html("a", { href: this.#addressOf(this.#id), title: "A link to this root" }, this.#id)),
      roots?.map((root) => html("div", { class: "story" }, story(root),
        note([`From ${root.spout}, with level ${percent(root.level)}. `, root.note]))),
      more && note("Earlier roots with this id are left out."));
  }
}
