// Draws each walk's mean cycle. Charts are made as they come into view, since a report may have thousands.
function drawCycle(holder) {
  const { key, angle } = holder.dataset, columns = [Array.from({ length: 101 }, (_, k) => k)];
  const series = [{ label: "% of cycle" }], bands = [];
  for (const [side, colour] of Object.entries(data.colours)) {
    const [mean, spread, count] = data.cycles[key][`${angle}_${side}`] ?? [];
    if (!mean) continue;
    bands.push({ series: [series.length + 1, series.length + 2], fill: colour + "33" });
    series.push({ label: `${side} (${count})`, stroke: colour, width: 2, points: { show: false }, value: (_, v) => v == null ? "" : `${v.toFixed(1)}°` });
    columns.push(mean);
    for (const sign of [1, -1]) {
      series.push({ stroke: "#0000", class: "edge", points: { show: false } });
      columns.push(mean.map((value, k) => value + sign * spread[k]));
    }
  }
  const size = () => ({ width: holder.clientWidth, height: 200 });
  const axes = [{ values: (_, ticks) => ticks.map(v => `${v}%`) }, { values: (_, ticks) => ticks.map(v => `${v}°`) }];
  const chart = new uPlot({ ...size(), series, bands, axes, scales: { x: { time: false } } }, columns, holder);
  for (const edge of holder.querySelectorAll(".edge")) edge.hidden = true;
  addEventListener("resize", () => chart.setSize(size()));
}

const watcher = new IntersectionObserver(entries => {
  for (const { target } of entries.filter(entry => entry.isIntersecting)) {
    watcher.unobserve(target);
    drawCycle(target);
  }
}, { rootMargin: "3000px" });
for (const holder of document.querySelectorAll(".cycle")) watcher.observe(holder);
document.title = "Movement report";
