// Unpacks the recording, and answers questions about it.
function unpack(text, Kind) {
  const letters = atob(text), bytes = new Uint8Array(letters.length);
  for (let k = 0; k < bytes.length; k++) bytes[k] = letters.charCodeAt(k);
  return new Kind(bytes.buffer);
}

const times = unpack(data.times, Float64Array), numbers = unpack(data.numbers, Int32Array);
const tracks = { raw: unpack(data.raw, Int16Array), recovered: unpack(data.recovered, Int16Array) };
const centres = unpack(data.centres, Float32Array), mended = unpack(data.mended, Uint8Array);
const perAngle = { degrees: unpack(data.angles, Float32Array), doubts: unpack(data.doubts, Uint8Array), measured: unpack(data.measured, Uint8Array) };
const frameCount = times.length, jointCount = data.parents.length, pauses = new Set(data.pauses);
const bodies = Array.from({ length: data.bodies }, (_, body) => body);

const words = name => name.replace(/(.*)_(left|right)$/, "$2 $1").replaceAll("_", " ");
const whose = body => data.bodies > 1 ? `Body ${body + 1}: ` : "";
const centreOf = (body, frame) => centres.subarray(3 * (body * frameCount + frame)).subarray(0, 3);
const isPresent = (body, frame) => Number.isFinite(centres[3 * (body * frameCount + frame)]);
const isEmpty = frame => !bodies.some(body => isPresent(body, frame));
const isMended = (body, frame, joint) => mended[(body * frameCount + frame) * jointCount + joint];
const mendedJoints = (body, frame) => data.joints.filter((_, joint) => joint > 0 && isMended(body, frame, joint));

function pointOf(track, body, frame, joint) {
  const start = 3 * ((body * frameCount + frame) * jointCount + joint), centre = centreOf(body, frame);
  return [0, 1, 2].map(k => tracks[track][start + k] === data.unseen ? NaN : (centre[k] || 0) + tracks[track][start + k] / 1000);
}

function courseOf(body, name) {
  const start = (body * data.names.length + data.names.indexOf(name)) * frameCount;
  return Object.fromEntries(Object.entries(perAngle).map(([key, values]) => [key, values.subarray(start, start + frameCount)]));
}

function nearestFrame(seconds) {
  let low = 0, high = frameCount - 1;
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    times[middle] < seconds ? low = middle : high = middle;
  }
  return seconds - times[low] <= times[high] - seconds ? low : high;
}

// The first and last frames of each run in which `holds`.
function runsOf(holds) {
  const runs = [];
  for (let frame = 0; frame < frameCount; frame++) {
    if (!holds(frame)) continue;
    runs.at(-1)?.[1] === frame - 1 && !pauses.has(frame) ? runs.at(-1)[1] = frame : runs.push([frame, frame]);
  }
  return runs;
}
