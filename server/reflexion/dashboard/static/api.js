// Talks to the dashboard's server. A failure becomes an error whose message is fit to be shown.

import { queryOf, route } from "./route.js";

const UNREACHABLE = "The dashboard has stopped. Run `reflexion dashboard` and open its new URL.";

export const read = (name, values = {}) => call(`${name}?${queryOf(values)}`, {});

export const change = (name, values) =>
  call(name, { method: "POST", body: JSON.stringify(values) });

async function call(path, options) {
  const headers = { Authorization: `Bearer ${route().token}` };
  const response = await fetch(`/api/${path}`, { ...options, headers }).catch(() => {
    throw new Error(UNREACHABLE);
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}
