// Numbers, names and times, as people read them.

const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const RELATIVE = new Intl.RelativeTimeFormat("en");
const DAY = new Intl.DateTimeFormat("en", { month: "short", day: "numeric", timeZone: "UTC" });
const DATE = new Intl.DateTimeFormat("en", { dateStyle: "medium" });
const MOMENT = new Intl.DateTimeFormat("en", { dateStyle: "medium", timeStyle: "medium" });
/** Rounds as Python does, so that the page and the terminal agree. */
const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0, roundingMode: "halfEven" });

const NONE = "–";

export const number = (value) => (value == null ? NONE : value.toLocaleString("en"));
export const compact = (value) => COMPACT.format(value);
export const percent = (share) => (share == null ? NONE : `${WHOLE.format(share * 100)}%`);
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const duration = (ms) => (ms < 1000 ? `${ms} ms` : `${(ms / 1000).toFixed(1)} s`);
export const exactly = (moment) => MOMENT.format(new Date(moment));
export const day = (date) => DAY.format(new Date(date));

/** `api_misuse` as "API misuse". */
export function words(name) {
  const text = name.replaceAll("_", " ").replace(/^api\b/, "API");
  return text[0].toUpperCase() + text.slice(1);
}

export function ago(moment) {
  const minutes = Math.floor((Date.now() - new Date(moment)) / 60_000);
  const hours = Math.floor(minutes / 60);
  if (minutes < 1) return "just now";
  if (hours < 1) return RELATIVE.format(-minutes, "minute");
  if (hours < 24) return RELATIVE.format(-hours, "hour");
  if (hours < 24 * 14) return RELATIVE.format(-Math.floor(hours / 24), "day");
  return DATE.format(new Date(moment));
}
