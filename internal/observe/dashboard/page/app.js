// Shows the page that the address names, and refreshes it every second.
//
// A page has a title, load(), which fetches its data, and render(), which returns its elements.

import { get } from "./api.js";
import { clusterPage } from "./cluster.js";
import { html, patch } from "./dom.js";
import { topologyPage } from "./topology.js";

const main = document.querySelector("main");
const trouble = document.querySelector("#trouble");

let page, timer;

function draw() {
  patch(main, html("main", {}, page.render(Math.max(main.clientWidth, 280))));
}

async function refresh() {
  clearTimeout(timer);
  const asked = page;
  let failure = "";
  try {
    const session = await get("session");
    document.querySelector("#role").textContent = session.role === "full" ? "" : "read-only";
    await asked.load(session);
  } catch (error) {
    failure = error.message;
  }
  if (asked !== page) return;
  clearTimeout(timer);
  timer = setTimeout(refresh, 1000);
  trouble.hidden = !failure;
  if (trouble.textContent !== failure) trouble.textContent = failure;
  main.classList.toggle("stale", Boolean(failure));
  draw();
}

function route() {
  const [, name] = location.hash.match(/^#\/topologies\/([^/]+)$/) ?? [];
  page = name ? topologyPage(name, draw) : clusterPage();
  document.title = `${page.title} · Gale`;
  main.replaceChildren();
  refresh();
}

addEventListener("hashchange", route);
addEventListener("resize", draw);
route();
