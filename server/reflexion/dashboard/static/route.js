// The address holds the whole view: its tab, record, project and filters, and the token.

const CARRIED = ["token", "project", "scope"];

export function route() {
  const [, tab, id] = location.pathname.split("/");
  const { token, project, scope, ...filters } = Object.fromEntries(
    new URLSearchParams(location.search),
  );
  return { tab, id, token, place: { project, scope }, filters };
}

export function queryOf(values) {
  return new URLSearchParams(Object.entries(values).filter(([, value]) => value));
}

/** The address of another view of the same project. */
export function href(path, filters = {}) {
  const now = new URLSearchParams(location.search);
  const carried = Object.fromEntries(CARRIED.map((name) => [name, now.get(name)]));
  return `${path}?${queryOf({ ...carried, ...filters })}`;
}

/** The address of this view with other filters, which start at the first page. */
export const refined = (changes) =>
  href(location.pathname, { ...route().filters, offset: null, ...changes });

export function go(address) {
  history.pushState(null, "", address);
  reload();
}

export const reload = () => dispatchEvent(new PopStateEvent("popstate"));

export function followLinks() {
  addEventListener("click", (event) => {
    const link = event.target.closest("a[href]");
    if (!link || event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    go(link.href);
  });
}
