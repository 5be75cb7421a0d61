// The controls. `state` alone says what is shown, and is kept in the history for Back and reloading.
const MOST_STRETCHES = 500, NEAR_LIMIT = 15;
const firstSeen = Math.max(0, times.findIndex((_, frame) => !isEmpty(frame)));
// Beside a long pause, the frames on either side would be a few pixels wide.
const longPause = data.pauses.find(frame => frame > firstSeen + 1 && times[frame] - times[frame - 1] > (wholeSpan[1] - wholeSpan[0]) / 2);
const state = { frame: firstSeen, angle: data.opening, overlays: [], span: longPause ? [times[0], times[longPause - 1]] : wholeSpan };
if (history.state?.frames === frameCount) Object.assign(state, history.state.state);
let curves = [], charts = [], playingSince = null, saving;

const element = (tag, properties, ...children) => {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
};
const seconds = frame => `${times[frame].toFixed(3)} s`;
const remember = () => history.replaceState({ frames: frameCount, state }, "");

function reading({ degrees, doubts, measured, body }, frame) {
  if (Number.isNaN(degrees[frame])) return isPresent(body, frame) ? "not tracked" : "absent";
  return `${degrees[frame].toFixed(1)}°${doubts[frame] ? ` ± ${doubts[frame]}` : ""}${measured[frame] ? "" : ", inferred"}`;
}

function describe(frame) {
  if (isEmpty(frame)) return "Nobody is tracked in this frame.";
  const parts = bodies.filter(body => mendedJoints(body, frame).length).map(body => whose(body) + mendedJoints(body, frame).map(words).join(", "));
  return parts.length ? `Mended here: ${parts.join("; ")}.` : "Nothing was mended in this frame.";
}

function showFrame(frame = state.frame) {
  state.frame = frame = Math.max(0, Math.min(frameCount - 1, frame));
  const [from, to] = state.span;
  if (times[frame] < from || times[frame] > to) return showSpan([times[frame] - (to - from) / 2, times[frame] + (to - from) / 2]);
  $("time").value = frame;
  $("clock").textContent = $("time").ariaValueText = `frame ${numbers[frame]}, ${seconds(frame)}`;
  $("now").textContent = describe(frame);
  for (const curve of curves) curve.cell.textContent = reading(curve, frame);
  for (const cursor of document.querySelectorAll(".timed .cursor")) cursor.style.left = `${100 * (frame + 0.5) / frameCount}%`;
  for (const chart of charts) chart.marker.style.left = `${100 * (times[frame] - from) / (to - from)}%`;
  aim(frame);
  for (const name of data.hasRaw ? ["raw", "recovered"] : ["recovered"]) drawStage(name, frame);
  // Browsers limit how often the history may be written.
  clearTimeout(saving);
  saving = setTimeout(remember, 200);
}

function goTo(frame) {
  setPlaying(false);
  showFrame(frame);
}

// The frame in view in which the curve is farthest toward `sign`, as a button.
function extreme({ degrees, measured }, sign) {
  let best = -1;
  for (let frame = nearestFrame(state.span[0]), last = nearestFrame(state.span[1]); frame <= last; frame++) {
    if (Number.isFinite(degrees[frame]) && (best < 0 || sign * degrees[frame] > sign * degrees[best])) best = frame;
  }
  if (best < 0) return "not tracked";
  return element("button", { onclick: () => goTo(best) }, `${degrees[best].toFixed(1)}° at ${seconds(best)}${measured[best] ? "" : ", inferred"}`);
}

function showSpan([from, to]) {
  const length = Math.min(Math.max(to - from, SHORTEST_SPAN), wholeSpan[1] - wholeSpan[0]);
  const start = Math.max(wholeSpan[0], Math.min(wholeSpan[1] - length, (from + to - length) / 2));
  const frame = times[state.frame] >= start && times[state.frame] <= start + length ? state.frame : nearestFrame(start + length / 2);
  state.span = [Math.min(start, times[frame]), Math.max(start + length, times[frame])];
  for (const chart of charts) chart.setScale("x", { min: state.span[0], max: state.span[1] });
  for (const curve of curves) curve.extremes.forEach((cell, k) => cell.replaceChildren(extreme(curve, k ? 1 : -1)));
  showFrame(frame);
}

// Blue and orange mean left and right, as in the skeleton.
function colourOf({ name }, k) {
  const side = ["_left", "_right"].find(side => name.endsWith(side));
  const isFirst = side && curves.findIndex(curve => curve.name.endsWith(side)) === k;
  return isFirst ? PALETTE[+(side === "_right")] : PALETTE[2 + k % (PALETTE.length - 2)];
}

function showCurves() {
  state.overlays = [...new Set(state.overlays)].filter(name => name !== state.angle);
  $("angle").value = state.angle;
  $("overlay").value = "";
  curves = [state.angle, ...state.overlays].flatMap(name => bodies.map(body => ({ name, body, ...courseOf(body, name) })));
  $("readings").replaceChildren(...curves.map((curve, k) => {
    Object.assign(curve, { colour: colourOf(curve, k), cell: element("td", { className: "value" }), extremes: [element("td"), element("td")] });
    const onclick = () => { state.overlays = state.overlays.filter(name => name !== curve.name); showCurves(); };
    const label = element("td", {}, element("span", { className: "swatch", style: `background: ${curve.colour}` }), whose(curve.body) + words(curve.name));
    return element("tr", {}, label, curve.cell, ...curve.extremes, element("td", {}, curve.name === state.angle ? "" : element("button", { onclick }, "Remove")));
  }));
  const limits = (data.limits[state.angle] ?? []).filter(limit => curves[0].degrees.some(value => Math.abs(value - limit) < NEAR_LIMIT));
  for (const chart of charts) chart.destroy();
  const handlers = { onPick: goTo, onSpan: showSpan };
  charts = [makeCurves(curves, limits, handlers), makeLanes(handlers)];
  showSpan(state.span);
  remember();
}

function setPlaying(playing) {
  const wasPlaying = playingSince !== null;
  playingSince = playing ? performance.now() / 1000 - times[state.frame] : null;
  $("play").textContent = playing ? "Pause" : "Play";
  if (playing && !wasPlaying) requestAnimationFrame(tick);
}

// Plays the span in view round and round, and skips the pauses.
function tick() {
  if (playingSince === null) return;
  const now = performance.now() / 1000 - playingSince, frame = nearestFrame(now);
  const leap = now > state.span[1] ? nearestFrame(state.span[0]) : pauses.has(frame + 1) && now > times[frame] ? frame + 1 : null;
  const inView = k => times[k] < state.span[0] ? k + 1 : times[k] > state.span[1] ? k - 1 : k;
  showFrame(inView(leap ?? frame));
  if (leap !== null) playingSince = performance.now() / 1000 - (now > state.span[1] ? times[state.frame] : times[leap]);
  requestAnimationFrame(tick);
}

function listStretches() {
  const stretches = bodies.flatMap(body => runsOf(frame => mendedJoints(body, frame).length).map(run => [body, ...run]));
  $("mendedCount").textContent = `Mended stretches: ${stretches.length}${stretches.length > MOST_STRETCHES ? `, of which the longest ${MOST_STRETCHES} are listed` : ""}`;
  const longest = stretches.sort((a, b) => b[2] - b[1] - (a[2] - a[1])).slice(0, MOST_STRETCHES).sort((a, b) => a[1] - b[1]);
  for (const [body, first, last] of longest) {
    const names = new Set();
    for (let frame = first; frame <= last; frame++) mendedJoints(body, frame).forEach(name => names.add(words(name)));
    const onclick = () => { goTo(first); scrollTo(0, 0); };
    $("stretches").append(element("button", { onclick }, `${seconds(first)} to ${seconds(last)}: ${whose(body)}${[...names].join(", ")}`));
  }
}

function zoomTime(factor) {
  const half = factor * (state.span[1] - state.span[0]) / 2;
  showSpan([times[state.frame] - half, times[state.frame] + half]);
}

document.title = $("name").textContent = data.name;
$("summary").textContent = data.summary;
if (firstSeen > 0) $("summary").after(element("p", { className: "notice" }, `Nobody is tracked before ${seconds(firstSeen)}.`));
if (longPause) $("summary").after(element("p", { className: "notice" }, `The recording pauses from ${seconds(longPause - 1)} to ${seconds(longPause)}. "All" shows both parts.`));
$("rawFigure").hidden = !data.hasRaw;
$("time").max = frameCount - 1;
for (const name of [...data.names].sort()) {
  const lack = bodies.some(body => courseOf(body, name).degrees.some(Number.isFinite)) ? "" : " (not tracked)";
  for (const id of ["angle", "overlay"]) $(id).add(new Option(name.replaceAll("_", " ") + lack, name));
}
for (const [name, source] of Object.entries(data.images)) $(name).src = source;
for (const stage of document.querySelectorAll(".stage")) listenToStage(stage, () => showFrame());
for (const button of $("cameraButtons").querySelectorAll("button")) button.onclick = () => { moveCamera(...CAMERA_KEYS[button.dataset.key]); showFrame(); };
$("play").onclick = () => setPlaying(playingSince === null);
$("time").oninput = () => goTo(Number($("time").value));
$("back").onclick = () => goTo(state.frame - 1);
$("forward").onclick = () => goTo(state.frame + 1);
$("angle").onchange = () => { state.angle = $("angle").value; showCurves(); };
$("overlay").onchange = () => { if ($("overlay").value) state.overlays.push($("overlay").value); showCurves(); };
$("zoomIn").onclick = () => zoomTime(1 / 3);
$("zoomOut").onclick = () => zoomTime(3);
$("zoomAll").onclick = () => showSpan(wholeSpan);
addEventListener("resize", () => { charts.forEach(chart => chart.setSize({ width: $("curve").clientWidth, height: chart.height })); showFrame(); });
addEventListener("pageshow", showCurves);
listStretches();
showCurves();
