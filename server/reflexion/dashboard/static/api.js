// Talks to the dashboard's server. A failure becomes an error whose message is fit to be shown.

import { queryOf, route } from "./route.js";

const UNREACHABLE = "The dashboard has stopped. Run `reflexion dashboard` and open its new URL.";
const CONFLICT = 409;

export const read = (name, values = {}) => call(`${name}?${queryOf(values)}`, {});

export const send = (name, values) => call(name, { method: "POST", body: JSON.stringify(values) });

/** A conflict's error has the `consent` with which the same call goes on regardless. */
async function call(path, options) {
  const headers = { Authorization: `Bearer ${route().token}` };
  const response = await fetch(`/api/${path}`, { ...options, headers }).catch(() => {
    throw new Error(UNREACHABLE);
  });
  if (response.status === CONFLICT) throw Object.assign(new Error(), await response.json());
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}
