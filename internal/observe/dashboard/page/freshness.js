// Says when the figures were last updated, and warns while they are stale.

import { html, patch } from "./dom.js";
import { clock, elapsed } from "./format.js";

// A request may hang for much longer than this before it fails.
const PATIENCE = 5000; // ms

let updated, asked, failure, local;

// reset begins a page that has no figures yet.
export function reset() {
  [updated, asked, failure] = [null, null, null];
  show();
}

export function asking() {
  asked ??= Date.now();
}

export function answered(session) {
  [updated, asked, failure, local] = [Date.now(), null, null, session.local];
  show();
}

export function failed(error) {
  failure = error;
  show();
}

function reason() {
  if (!failure) return `${location.host} is slow to answer.`;
  if (failure.status === 401) return "You are signed out. Open a new link from 'gale ui', or the one that a run with --ui prints.";
  if (failure.status) return failure.message;
  return `${failure.message} ${local ? "The run has probably ended." : "If that node is down, open another with 'gale ui --url'."}`;
}

function show() {
  const stale = Boolean(failure || (asked && Date.now() - asked > PATIENCE));
  const trouble = document.querySelector("#trouble");
  document.body.classList.toggle("stale", stale && Boolean(updated));
  trouble.hidden = !stale;
  // The alert's text holds still, so that a screen reader says it once.
  patch(trouble, html("p", {}, stale && [updated && html("b", {}, `These figures are stale: they are from ${clock(updated)}. `), reason()]));
  patch(document.querySelector("#updated"), html("span", {}, updated && `Updated ${stale ? `${elapsed(Date.now() - updated)} ago` : clock(updated)}`));
}

setInterval(show, 1000);
