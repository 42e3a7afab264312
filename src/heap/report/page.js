// Draws the timeline and the flame graph. Names are other people's text, and only ever reach the page as textContent.
"use strict";

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("heap").textContent);
const CALLS = 3; // The one measure that is not in bytes.
const ROW_PIXELS = 22;
const OTHER = { label: "(other call sites)", name: "", file: "", module: "" };
const ROOT = { ...OTHER, label: "all" };

const chosenProcess = () => data.processes[byId("process").selectedIndex];

function sizeText(bytes) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(units.length - 1, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  return `${(bytes / 1024 ** power).toFixed(power === 0 ? 0 : 1)} ${units[power]}`;
}

function timeText(ns) {
  const [scale, unit] = ns < 1e6 ? [1e3, "µs"] : ns < 1e9 ? [1e6, "ms"] : [1e9, "s"];
  return `${Number((ns / scale).toPrecision(3))} ${unit}`;
}

function addShape(parent, tag, attributes, text = "") {
  const shape = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) shape.setAttribute(name, value);
  shape.textContent = text;
  return parent.appendChild(shape);
}

function drawTimeline() {
  const { highest, last, intervalNs, peakNs } = chosenProcess();
  const [holder, note] = [byId("timeline"), byId("timeline-note")];
  holder.replaceChildren();
  const peak = Math.max(0, ...highest);
  if (peak === 0) {
    note.textContent = "There is no timeline: nothing was allocated, or the log has no times.";
    return;
  }
  const [width, height, left, right, top, bottom] = [holder.clientWidth, 240, 76, 24, 12, 24];
  const svg = addShape(holder, "svg", { width, height, role: "img", "aria-label": "Live heap bytes over time" });
  const x = (interval) => left + ((width - left - right) * interval) / highest.length;
  const y = (bytes) => height - bottom - ((height - top - bottom) * bytes) / peak;

  for (let bytes = 0, step = 2 ** Math.ceil(Math.log2(peak / 6)); bytes <= peak; bytes += Math.max(step, 1)) {
    addShape(svg, "line", { class: "grid", x1: left, x2: width - right, y1: y(bytes), y2: y(bytes) });
    addShape(svg, "text", { x: left - 8, y: y(bytes) + 4, "text-anchor": "end" }, sizeText(bytes));
  }
  const totalNs = highest.length * intervalNs;
  const decade = 10 ** Math.floor(Math.log10(totalNs / 10));
  const tick = [1, 2, 5, 10, 20, 50, 100].map((n) => n * decade).find((ns) => totalNs / ns <= width / 110) ?? totalNs;
  for (let ns = 0; ns <= totalNs; ns += tick) {
    addShape(svg, "text", { x: x(ns / intervalNs), y: height - 6, "text-anchor": "middle" }, ns ? timeText(ns) : "0");
  }
  for (const [name, values] of Object.entries({ highest, last })) {
    const steps = values.map((bytes, i) => `V${y(bytes)}H${x(i + 1)}`).join("");
    addShape(svg, "path", { class: name, d: `M${left},${y(0)}${steps}V${y(0)}Z` });
  }
  addShape(svg, "circle", { class: "peak", cx: x(Math.floor(peakNs / intervalNs) + 0.5), cy: y(peak), r: 4 });

  const cursor = addShape(svg, "line", { class: "cursor", y1: top, y2: y(0), visibility: "hidden" });
  svg.onpointermove = (event) => {
    const share = (event.clientX - svg.getBoundingClientRect().left - left) / (width - left - right);
    const i = Math.max(0, Math.min(highest.length - 1, Math.floor(share * highest.length)));
    for (const end of ["x1", "x2"]) cursor.setAttribute(end, x(i + 0.5));
    cursor.setAttribute("visibility", "visible");
    note.textContent = `At ${timeText(i * intervalNs)}: up to ${sizeText(highest[i])}, then ${sizeText(last[i])}.`;
  };
  svg.onpointerleave = () => {
    cursor.setAttribute("visibility", "hidden");
    note.textContent = `The peak, ${sizeText(peak)}, came at ${timeText(peakNs)}. ` +
      `Pale parts were held for less than ${timeText(intervalNs)}.`;
  };
  svg.onpointerleave();
}

function buildTree() {
  const measure = byId("measure").selectedIndex;
  const nodes = [];
  for (const [caller, frame, ...amounts] of chosenProcess().boxes) {
    const parent = nodes[caller] ?? null;
    const node = { frame: parent ? data.frames[frame] ?? OTHER : ROOT, parent, amount: amounts[measure], children: [] };
    if (node.amount > 0) parent?.children.push(node);
    nodes.push(node);
  }
  return nodes[0];
}

let tree;
let zoomed;

function amountText(amount) {
  const calls = byId("measure").selectedIndex === CALLS;
  return `${calls ? `${amount.toLocaleString("en")} calls` : sizeText(amount)} (${(100 * amount / tree.amount).toFixed(1)}%)`;
}

function matches({ frame }) {
  const wanted = byId("search").value.toLowerCase();
  return wanted !== "" && [frame.label, frame.name, frame.file].some((text) => text.toLowerCase().includes(wanted));
}

function amountFound(node) {
  return matches(node) ? node.amount : node.children.reduce((sum, child) => sum + amountFound(child), 0);
}

const modules = [...new Set(data.frames.map((frame) => frame.module))];

function addBox(node, depth, start, share) {
  const box = byId("flame").appendChild(document.createElement("button"));
  const { label, name, file, module } = node.frame;
  box.textContent = share * byId("flame").dataset.width > 24 ? label : "";
  box.setAttribute("aria-label", `${label}, ${amountText(node.amount)}`);
  box.style.cssText = `top:${depth * ROW_PIXELS}px;left:${100 * start}%;width:${100 * share}%`;
  box.style.setProperty("--colour", `var(--series-${module === "" ? 7 : modules.indexOf(module) % 7})`);
  box.classList.toggle("found", matches(node));
  box.onpointerenter = box.onfocus = () => {
    const place = [file, module].filter(Boolean).join(" in ");
    byId("flame-note").textContent = [amountText(node.amount), name || label, place].join("\n");
  };
  box.onclick = () => {
    zoomed = node;
    drawFlame();
  };
  return box;
}

// Returns the depth of the deepest box.
function addBoxes(node, depth, start) {
  const share = node.amount / zoomed.amount;
  if (share * byId("flame").dataset.width < 1.5) return depth - 1;
  addBox(node, depth, start, share);
  let deepest = depth;
  for (const child of node.children.sort((a, b) => b.amount - a.amount)) {
    deepest = Math.max(deepest, addBoxes(child, depth + 1, start));
    start += child.amount / zoomed.amount;
  }
  return deepest;
}

function drawFlame() {
  const flame = byId("flame");
  flame.dataset.width = flame.clientWidth;
  flame.replaceChildren();
  const empty = tree.amount === 0;
  const above = [];
  for (let node = zoomed.parent; node !== null; node = node.parent) above.unshift(node);
  above.forEach((node, depth) => addBox(node, depth, 0, 1).classList.add("above"));
  flame.style.height = empty ? "0" : `${(addBoxes(zoomed, above.length, 0) + 1) * ROW_PIXELS}px`;
  byId("found").textContent = empty || byId("search").value === "" ? "" : `Found ${amountText(amountFound(tree))}`;
  byId("flame-note").textContent = empty
    ? "No call stack was recorded with any of this."
    : "Callers are above those they call, and each library has a colour. Click a box to zoom, and the top one to return.";
}

function showMeasure() {
  zoomed = tree = buildTree();
  drawFlame();
}

function showProcess() {
  drawTimeline();
  showMeasure();
}

for (const { label } of data.processes) byId("process").add(new Option(label.slice(0, 100)));
byId("process-choice").hidden = data.processes.length < 2;
byId("process").onchange = showProcess;
byId("measure").onchange = showMeasure;
byId("search").oninput = drawFlame;
window.onresize = () => {
  drawTimeline();
  drawFlame();
};
showProcess();
