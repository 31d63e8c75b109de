// Charts, drawn by Chart.js in the page's colours. Each also holds its numbers as a table.

import { h } from "./dom.js";
import { compact, number, percent } from "./format.js";
import { colour } from "./theme.js";

const waiting = new WeakMap();

/** Draws the charts that have come into the page, and frees those that have left it. */
export function drawCharts(root) {
  for (const chart of Object.values(Chart.instances)) {
    if (!chart.canvas.isConnected) chart.destroy();
  }
  Chart.defaults.font.family = getComputedStyle(root).fontFamily;
  Chart.defaults.color = colour("muted");
  for (const canvas of root.querySelectorAll("canvas")) new Chart(canvas, waiting.get(canvas));
}

/** Shares over time. Each series is `{label, values, tone}`. */
export function lines(labels, series) {
  const datasets = series.map(({ label, values, tone }, index) => ({
    label,
    data: values,
    borderColor: colour(tone),
    backgroundColor: colour(tone, 0.07),
    pointBackgroundColor: colour(tone),
    pointRadius: labels.length > 20 ? 2 : 3.5,
    borderWidth: 2.5,
    cubicInterpolationMode: "monotone",
    spanGaps: true,
    fill: index === 0,
    borderDash: index === 0 ? [] : [6, 4],
    clip: false,
  }));
  const scales = { x: categories(), y: { ...amounts(percent), min: 0, max: 1 } };
  return chart("line", labels, series, datasets, percent, { scales });
}

/** Counts, side by side or stacked. */
export function columns(labels, series, { stacked = false } = {}) {
  const scales = { x: { ...categories(), stacked }, y: { ...amounts(compact, 0), stacked } };
  return chart("bar", labels, series, series.map(bars), number, { scales });
}

/** Counts by name, the largest on top. */
export function ranking(counts, label, name = String) {
  const labels = Object.keys(counts).map(name);
  const series = [{ label, values: Object.values(counts), tone: "accent" }];
  const shortened = (index) => labels[index].replace(/^(.{26}).{2,}/su, "$1…");
  const y = { ...categories(), ticks: { autoSkip: false, callback: shortened } };
  const options = {
    indexAxis: "y",
    scales: { x: amounts(compact, 0), y },
    interaction: { mode: "index", axis: "y", intersect: false },
  };
  const thin = series.map((each) => ({ ...bars(each), maxBarThickness: 16 }));
  const element = chart("bar", labels, series, thin, number, options);
  element.style.setProperty("--rows", labels.length);
  return element;
}

const bars = ({ label, values, tone }) => ({
  label,
  data: values,
  backgroundColor: colour(tone, 0.88),
  hoverBackgroundColor: colour(tone),
  borderRadius: 4,
  maxBarThickness: 44,
});

const categories = () => ({
  grid: { display: false },
  border: { display: false },
  ticks: { maxRotation: 0, autoSkipPadding: 18 },
});

const amounts = (format, precision) => ({
  beginAtZero: true,
  grid: { color: colour("line"), drawTicks: false },
  border: { display: false },
  ticks: { maxTicksLimit: 6, padding: 8, precision, callback: format },
});

function chart(type, labels, series, datasets, format, options) {
  const canvas = h("canvas", table(labels, series, format));
  const label = (point) => ` ${point.dataset.label}: ${format(point.raw)}`;
  waiting.set(canvas, {
    type,
    data: { labels, datasets },
    options: {
      animation: false,
      maintainAspectRatio: false,
      layout: { padding: { top: 6, right: 6 } },
      interaction: { mode: "index", intersect: false },
      plugins: { legend: { display: false }, tooltip: { padding: 10, callbacks: { label } } },
      ...options,
    },
  });
  const legend = series.map((each) => h(`span.${each.tone}`, each.label));
  return h(
    "figure",
    h("div.chart", canvas),
    (series.length > 1 || type === "line") && h("figcaption.legend", legend),
  );
}

/** A canvas's content is what a screen reader gets. */
const table = (labels, series, format) =>
  h(
    "table",
    h(
      "tr",
      h("td"),
      series.map(({ label }) => h("th", label)),
    ),
    labels.map((label, row) =>
      h(
        "tr",
        h("th", label),
        series.map(({ values }) => h("td", format(values[row]))),
      ),
    ),
  );
