// The addresses of the pages: #/ for the cluster, and #/topologies/NAME?run=ID&root=ID for a topology.

import { query } from "./api.js";

// Without a run, the address follows whichever is current. root is the id of a root to look up.
export const addressOf = ({ name, run, root }) => `#/topologies/${encodeURIComponent(name)}${query({ run, root })}`;

export function currentAddress() {
  const [, name, rest] = location.hash.match(/^#\/topologies\/([^/?]+)(?:\?(.*))?$/) ?? [];
  const parameters = new URLSearchParams(rest);
  return { name, run: parameters.get("run"), root: parameters.get("root") };
}
