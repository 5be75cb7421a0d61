// Draws the skeletons in 3D, and turns the camera.
const camera = { yaw: 0.7, pitch: 0.2, zoom: 1, target: [0, 0, 0.9], reach: 1.1 };
const CAMERA_KEYS = { ArrowLeft: [-0.2, 0, 1], ArrowRight: [0.2, 0, 1], ArrowUp: [0, -0.15, 1], ArrowDown: [0, 0.15, 1], "+": [0, 0, 1.2], "=": [0, 0, 1.2], "-": [0, 0, 1 / 1.2] };

function moveCamera(yaw, pitch, zoom) {
  camera.yaw += yaw;
  camera.pitch = Math.max(-1.5, Math.min(1.5, camera.pitch + pitch));
  camera.zoom = Math.max(0.2, Math.min(5, camera.zoom * zoom));
}

// Keeps everybody in the picture. The height follows only a pelvis that leaves the usual range.
function aim(frame) {
  const people = bodies.filter(body => isPresent(body, frame)).map(body => [...centreOf(body, frame)]);
  if (!people.length) return;
  for (const place of people) place[2] -= Math.max(-0.8, Math.min(0.15, place[2] - 0.9));
  const extents = [0, 1, 2].map(k => [Math.min(...people.map(p => p[k])), Math.max(...people.map(p => p[k]))]);
  camera.target = extents.map(([low, high]) => (low + high) / 2);
  camera.reach = 1.1 + Math.hypot(...extents.map(([low, high]) => high - low)) / 2;
}

function projector(width, height) {
  const { yaw, pitch, zoom, target, reach } = camera;
  return point => {
    const [x, y, z] = point.map((value, k) => value - target[k]);
    const across = x * Math.sin(yaw) + y * Math.cos(yaw), near = x * Math.cos(yaw) - y * Math.sin(yaw);
    const distance = 7 * reach - near * Math.cos(pitch) - z * Math.sin(pitch);
    const size = Math.min(height / (2.3 + 0.8 * (reach - 1.1)), width / (2 * reach - 0.4));
    const scale = distance > 0.5 ? 7 * reach * zoom * size / distance : NaN;
    return [width / 2 + scale * across, 0.53 * height - scale * (z * Math.cos(pitch) - near * Math.sin(pitch))];
  };
}

function drawStage(name, frame) {
  const canvas = $(name), { clientWidth: width, clientHeight: height } = canvas;
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  const pen = canvas.getContext("2d"), project = projector(width, height);
  pen.scale(devicePixelRatio, devicePixelRatio);
  Object.assign(pen, { lineCap: "round", textAlign: "center", font: "13px system-ui, sans-serif" });
  const line = (from, to, strokeStyle, lineWidth) => {
    Object.assign(pen, { strokeStyle, lineWidth }).beginPath();
    pen.moveTo(...from);
    pen.lineTo(...to);
    pen.stroke();
  };
  const [x, y] = camera.target.map(v => Math.round(2 * v) / 2), half = Math.min(Math.ceil(2 * camera.reach) / 2, 10);
  for (let k = -half; k <= half; k += 0.5) {
    line(project([x + k, y - half, 0]), project([x + k, y + half, 0]), "#d9dce3", 1);
    line(project([x - half, y + k, 0]), project([x + half, y + k, 0]), "#d9dce3", 1);
  }
  for (const body of bodies.filter(body => isPresent(body, frame))) {
    const points = data.parents.map((_, joint) => project(pointOf(name, body, frame, joint)));
    data.parents.forEach((parent, joint) => parent >= 0 && line(points[parent], points[joint], data.colours[joint], 3.5));
    pen.fillStyle = data.mendedColour;
    for (const point of points.filter((_, joint) => name !== "raw" && isMended(body, frame, joint))) {
      pen.beginPath();
      pen.arc(...point, 5, 0, 2 * Math.PI);
      pen.fill();
    }
    const top = Math.min(...points.map(p => p[1]).filter(Number.isFinite));
    pen.fillStyle = "#20242c";
    if (data.bodies > 1) pen.fillText(`Body ${body + 1}`, project([...centreOf(body, frame)])[0], Math.max(top - 8, 14));
  }
  if (isEmpty(frame)) pen.fillText("Nobody is tracked", width / 2, height / 2);
}

function listenToStage(stage, redraw) {
  const pointers = new Map(), span = () => {
    const [a, b] = pointers.values();
    return Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY) || 1;
  };
  stage.onpointerdown = event => {
    pointers.set(event.pointerId, event);
    stage.setPointerCapture(event.pointerId);
  };
  stage.onpointerup = stage.onpointercancel = event => pointers.delete(event.pointerId);
  stage.onpointermove = event => {
    const last = pointers.get(event.pointerId);
    if (!last) return;
    const before = pointers.size === 2 && span();
    pointers.set(event.pointerId, event);
    const tilt = event.pointerType === "touch" ? 0 : (event.clientY - last.clientY) / 120;
    before ? moveCamera(0, 0, span() / before) : moveCamera((event.clientX - last.clientX) / 120, tilt, 1);
    redraw();
  };
  stage.onwheel = event => {
    event.preventDefault();
    moveCamera(0, 0, Math.exp(-event.deltaY / 800));
    redraw();
  };
  stage.onkeydown = event => {
    if (!(event.key in CAMERA_KEYS) || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    moveCamera(...CAMERA_KEYS[event.key]);
    redraw();
  };
}
