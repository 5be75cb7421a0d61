// The angle curves, and under them the lanes of what was mended. Both show one span of time.
const PALETTE = ["#1f6fc4", "#e08a00", "#1a8a5a", "#8e44ad", "#20242c", "#00a0b0", "#8c564b", "#d457a8"];
const LANES = {
  "trunk": /spine|neck|head/,
  "L arm": /(shoulder|elbow|wrist|hand)_left/, "R arm": /(shoulder|elbow|wrist|hand)_right/,
  "L leg": /(hip|knee|ankle|foot)_left/, "R leg": /(hip|knee|ankle|foot)_right/,
};
const AXIS_WIDTH = 58, SHORTEST_SPAN = 0.2;
const wholeSpan = [times[0], Math.max(times.at(-1), times[0] + SHORTEST_SPAN)];

// A pause gets a moment of its own with no frame, so that no line is drawn across it.
const chartFrames = Array.from(times.keys()).flatMap(frame => pauses.has(frame) ? [null, frame] : [frame]);
const chartTimes = chartFrames.map((frame, k) => frame === null ? (times[chartFrames[k - 1]] + times[chartFrames[k + 1]]) / 2 : times[frame]);
const blanks = [...runsOf(isEmpty), ...data.pauses.filter(frame => frame < frameCount).map(frame => [frame - 1, frame])];
const laneRuns = Object.values(LANES).map(pattern => {
  const members = [...data.joints.keys()].filter(joint => joint > 0 && pattern.test(data.joints[joint]));
  return runsOf(frame => bodies.some(body => members.some(joint => isMended(body, frame, joint))));
});

function fillRuns(chart, runs, colour, top, height) {
  const { ctx: pen, bbox } = chart, at = frame => chart.valToPos(times[frame], "x", true);
  pen.save();
  pen.fillStyle = colour;
  for (const [first, last] of runs) {
    const from = Math.max(at(first) - devicePixelRatio, bbox.left), to = Math.min(at(last) + devicePixelRatio, bbox.left + bbox.width);
    if (to > from) pen.fillRect(from, top, to - from, height);
  }
  pen.restore();
}

function makeChart(holder, height, options, columns, { onPick, onSpan }) {
  const chart = new uPlot({
    width: holder.clientWidth, height, legend: { show: false }, padding: [6, 14, 0, 0], ...options,
    scales: { x: { time: false, auto: false, range: (_, low, high) => [low ?? wholeSpan[0], high ?? wholeSpan[1]] }, y: options.y },
    cursor: { y: false, points: { show: false }, drag: { x: true, setScale: false, dist: 8 }, bind: { dblclick: () => () => onSpan(wholeSpan) } },
    hooks: {
      drawClear: [u => fillRuns(u, blanks, "#e3e5ea", u.bbox.top, u.bbox.height)],
      draw: [u => options.draw?.(u)],
      setSelect: [u => {
        const { left, width } = u.select;
        u.setSelect({ width: 0 }, false);
        if (width > 0) onSpan([left, left + width].map(x => u.posToVal(x, "x")));
      }],
    },
  }, columns, holder);
  let pressedAt = 0;
  chart.over.onpointerdown = event => { pressedAt = event.clientX; };
  chart.over.onpointerup = event => {
    const seconds = chart.posToVal(event.clientX - chart.over.getBoundingClientRect().left, "x");
    if (event.pointerType === "touch" || Math.abs(event.clientX - pressedAt) < 8) onPick(nearestFrame(seconds));
  };
  chart.marker = chart.over.appendChild(Object.assign(document.createElement("div"), { className: "cursor" }));
  return chart;
}

function makeCurves(curves, limits, handlers) {
  const series = [{}], columns = [chartTimes];
  for (const { degrees, measured, colour } of curves) {
    const column = keep => chartFrames.map(frame => frame !== null && Number.isFinite(degrees[frame]) && keep(frame) ? degrees[frame] : null);
    // The dotted line reaches to the measured frames on either side.
    columns.push(column(k => measured[k]), column(k => measured[k] === 0 || measured[k - 1] === 0 || measured[k + 1] === 0));
    series.push({ stroke: colour, width: 2, points: { space: 12, size: 5, fill: colour } }, { stroke: colour + "99", width: 1.5, dash: [2, 5], points: { show: false } });
  }
  for (const limit of limits) {
    columns.push(chartTimes.map(() => limit));
    series.push({ stroke: data.mendedColour, width: 1, auto: false, points: { show: false } });
  }
  const y = { range: (_, low, high) => [(low ?? 0) - 5, (high ?? 0) + 5] };
  const axes = [{ show: true, size: 0, values: () => [], ticks: { show: false } }, { size: AXIS_WIDTH, values: (_, ticks) => ticks.map(v => `${v}°`) }];
  return makeChart($("curve"), 220, { series, axes, y }, columns, handlers);
}

function makeLanes(handlers) {
  const names = Object.keys(LANES);
  const axes = [
    { size: 34, space: Math.max(60, 10 * times.at(-1).toFixed(2).length), values: (_, ticks) => ticks.map(v => `${+v.toFixed(3)} s`) },
    { size: AXIS_WIDTH, splits: () => names.map((_, k) => k + 0.5), values: () => names, grid: { show: false }, ticks: { show: false } },
  ];
  const draw = u => laneRuns.forEach((runs, k) => fillRuns(u, runs, data.mendedColour, u.valToPos(k + 0.15, "y", true), 0.7 * u.bbox.height / names.length));
  return makeChart($("lanes"), 115, { series: [{}, {}], axes, draw, y: { range: [0, names.length], dir: -1 } }, [wholeSpan, [null, null]], handlers);
}
