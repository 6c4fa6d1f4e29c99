// Talks to the JSON API. The cookie can only read, so changes go with the pass that signing in gave.

const given = document.querySelector("meta[name=session]").content;
if (given) {
  localStorage.setItem("session", given);
  history.replaceState(null, "", "/" + location.hash);
}

async function request(path, options = {}) {
  const session = localStorage.getItem("session");
  const headers = session ? { Authorization: `Bearer ${session}` } : {};
  const response = await fetch(`/api/v1/${path}`, { ...options, headers }).catch(() => {
    throw new Error("Gale does not answer: the node is down, or the run has ended.");
  });
  if (response.status === 401 && session) { // it may be of another run on this port
    localStorage.removeItem("session");
    return request(path, options);
  }
  if (!response.ok) {
    const body = await response.json().catch(() => ({ error: response.statusText }));
    throw Object.assign(new Error(body.error), { body });
  }
  return response;
}

export const get = async (path) => (await request(path, { signal: AbortSignal.timeout(15_000) })).json();

export const post = async (path, body) => (await request(path, { method: "POST", body: JSON.stringify(body) })).json();

export async function download(path, name) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(await (await request(path)).blob());
  link.download = name;
  link.click();
  URL.revokeObjectURL(link.href);
}
