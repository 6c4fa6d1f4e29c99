// The buttons that change a topology. Each asks first.

import { download, post } from "./api.js";
import { hasEnded } from "./cluster.js";
import { html } from "./dom.js";

const dialog = document.querySelector("dialog");

// ask opens the dialog, which stays open until act has succeeded or the reader has given up.
function ask({ verb, subject, text, fields, danger }, act) {
  const status = html("p", { role: "status" });
  const confirm = html("button", { id: "confirm", class: danger ? "danger" : "primary" }, verb);
  const cancel = html("button", { id: "cancel", type: "button", autofocus: true, onclick: () => dialog.close() }, "Cancel");
  const form = html("form", {}, html("h2", {}, `${verb} ${subject}?`), html("p", {}, text), fields, status, html("div", { class: "buttons" }, cancel, confirm));
  form.onsubmit = async (event) => {
    event.preventDefault();
    [confirm.disabled, cancel.textContent, status.className, status.textContent] = [true, "Close", "muted", "Working…"];
    try {
      await act();
      if (form.isConnected) dialog.close();
    } catch (error) {
      [confirm.disabled, status.className, status.textContent] = [false, "notice bad", error.message];
    }
  };
  dialog.replaceChildren(form);
  dialog.showModal();
}

export function actions(topology) {
  const change = (verb, text, { body = () => ({}), ...rest } = {}) =>
    ask({ verb, subject: topology.name, text, ...rest }, () => post(`topologies/${topology.name}/${verb.toLowerCase()}`, body()));
  const button = (verb, onclick) => html("button", { id: verb.toLowerCase(), onclick }, verb);
  return !hasEnded(topology) && html("div", { class: "buttons" },
    topology.state === "paused"
      ? button("Resume", () => change("Resume", "Its spouts admit roots again."))
      : button("Pause", () => change("Pause", "Its spouts admit no more roots. A live source sheds what grows too old.")),
    button("Rebalance", () => change("Rebalance", "It drains, and starts again with this size.", resize(topology))),
    button("Kill", () => change("Kill", "Its spouts stop, the roots in flight finish, and its workers exit.", { danger: true })));
}

function resize({ workers, nodes }) {
  const input = (value) => html("input", { type: "number", min: 1, max: 1024, required: true, value });
  const size = input(workers.length);
  const tasks = nodes.filter((node) => ["spout", "bolt", "sink"].includes(node.kind)).map((node) => [node, input(node.tasks)]);
  return {
    fields: [html("label", {}, "Workers", size), tasks.map(([node, field]) => html("label", {}, `Tasks of ${node.name}`, field))],
    body: () => ({
      workers: size.valueAsNumber,
      parallelism: Object.fromEntries(
        tasks.filter(([node, field]) => field.valueAsNumber !== node.tasks).map(([node, field]) => [node.name, field.valueAsNumber])),
    }),
  };
}

export function profile({ name }, { index }) {
  const kind = html("select", {}, ["cpu", "heap", "allocs", "goroutine"].map((kind) => html("option", {}, kind)));
  ask({ verb: "Profile", subject: `worker ${index}`, text: "Open the file with go tool pprof. A CPU profile takes 10 s.", fields: html("label", {}, "Kind", kind) },
    () => download(`topologies/${name}/workers/${index}/profiles/${kind.value}`, `${name}-${index}-${kind.value}.pprof`));
}
