// Talks to the JSON API. The cookie can only read, so changes go with the pass that signing in gave.
//
// A full pass is shared by all tabs. A read-only pass stays in the tab that opened its link, and comes first there.

const STORES = [sessionStorage, localStorage];

const given = document.querySelector("meta[name=session]").content;
if (given) {
  const [, role] = given.split("."); // KIND.ROLE.EXPIRY.MAC
  sessionStorage.removeItem("session");
  (role === "full" ? localStorage : sessionStorage).setItem("session", given);
  history.replaceState(null, "", "/" + location.hash);
}

// request rejects with an error that has the answer's status and body, unless there was no answer.
async function request(path, options = {}) {
  const store = STORES.find((store) => store.getItem("session"));
  const pass = store?.getItem("session");
  const headers = pass ? { Authorization: `Bearer ${pass}` } : {};
  const response = await fetch(`/api/v1/${path}`, { ...options, headers }).catch(() => {
    throw new Error(`${location.host} does not answer.`);
  });
  if (response.status === 401 && pass) { // it may be of another run on this port
    if (store.getItem("session") === pass) store.removeItem("session");
    return request(path, options);
  }
  if (!response.ok) {
    const body = await response.json().catch(() => ({ error: response.statusText }));
    throw Object.assign(new Error(body.error), { status: response.status, body });
  }
  return response;
}

// query returns the parameters that have a value, after a question mark.
export function query(parameters) {
  const text = String(new URLSearchParams(Object.entries(parameters).filter(([, value]) => value)));
  return text && `?${text}`;
}

// pathOf returns a route of one run of a topology, or without an id, of its current run.
export const pathOf = ({ name, id }, route = "", parameters = {}) =>
  `topologies/${encodeURIComponent(name)}${route && `/${route}`}${query({ run: id, ...parameters })}`;

export const get = async (path) => (await request(path, { signal: AbortSignal.timeout(15_000) })).json();

export const post = async (path, body) => (await request(path, { method: "POST", body: JSON.stringify(body) })).json();

export async function download(path, name) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(await (await request(path)).blob());
  link.download = name;
  link.click();
  URL.revokeObjectURL(link.href);
}
