// Shows the page that the address names, and refreshes it every second.
//
// A page has title(), load(), which fetches its data, and render(), which returns its elements.

import { currentAddress } from "./address.js";
import { get } from "./api.js";
import { clusterPage } from "./cluster.js";
import { closeDialog } from "./dialog.js";
import { html, patch } from "./dom.js";
import * as freshness from "./freshness.js";
import { topologyPage } from "./topology.js";

const main = document.querySelector("main");

let page, shown, timer, latest;

function draw() {
  document.title = `${page.title()} · Gale`;
  patch(main, html("main", {}, page.render(Math.max(main.clientWidth, 280))));
}

async function refresh() {
  clearTimeout(timer);
  const turn = (latest = Symbol()), asked = page, began = performance.now();
  freshness.asking();
  try {
    const session = await get("session");
    document.querySelector("#role").hidden = session.role === "full";
    await asked.load(session);
    if (turn === latest) freshness.answered(session);
  } catch (error) {
    if (turn === latest) freshness.failed(error);
  }
  if (turn !== latest) return;
  timer = setTimeout(refresh, Math.min(Math.max(1000, performance.now() - began), 4000)); // a slow nimbus is asked less often
  draw();
}

function route() {
  const { name, run } = currentAddress();
  closeDialog();
  if (!page || name !== shown.name || run !== shown.run) {
    [page, shown] = [name ? topologyPage({ name, id: run }, draw) : clusterPage(draw), { name, run }];
    freshness.reset();
    main.replaceChildren();
  }
  draw();
  refresh();
}

addEventListener("hashchange", route);
addEventListener("resize", draw);
document.addEventListener("visibilitychange", () => document.hidden || refresh()); // a hidden tab's timers are slowed
route();
