// The address holds the whole view: its tab, record, project and filters, and the token.

const CARRIED = ["token", "project", "scope"];

export function route() {
  const [, tab, id] = location.pathname.split("/");
  const { token, project, scope, ...filters } = Object.fromEntries(
    new URLSearchParams(location.search),
  );
  return { tab, id: id && decodeURIComponent(id), token, place: { project, scope }, filters };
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

/** The list from which this story was reached, with its filters and its page. */
export const listAddress = () => history.state?.list ?? href("/reflections");

const isStory = (address) => new URL(address, location).pathname.startsWith("/reflections/");

const scrolls = new Map();
let show = null;

export function go(address) {
  const isBack = isStory(location) && address === history.state?.list;
  const list = isStory(location) ? history.state?.list : location.href;
  if (new URL(address, location).href !== location.href) {
    history.pushState(isStory(address) ? { list } : null, "", address);
  }
  return show(isBack ? scrolls.get(address) : 0);
}

export const leaveStory = () => history.replaceState(null, "", listAddress());

/** Reads this view again. It stays where it was scrolled to, and resolves once it is drawn. */
export const reload = () => show(scrolls.get(location.href));

/** `visit(arrive)` shows the view that the address names, and calls `arrive` once it is drawn. */
export function followLinks(visit) {
  let shown = null;
  show = (top = 0) =>
    visit(() => {
      if (shown !== location.href) scrollTo(0, top);
      scrolls.set((shown = location.href), scrollY);
    });
  history.scrollRestoration = "manual";
  addEventListener("scroll", () => shown === location.href && scrolls.set(shown, scrollY));
  addEventListener("popstate", reload);
  addEventListener("click", (event) => {
    const link = event.target.closest("a[href]");
    if (!link || event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    go(link.href);
  });
  reload();
}
