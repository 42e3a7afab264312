// Draws the timeline and the flame graph. Names are other people's text, and only ever reach the page as textContent.
"use strict";

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("heap").textContent);
const CALLS = 3; // The one measure that is not in bytes.
const GROWTH = 6;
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

const hiddenSeries = new Set();
const peakOf = ({ highest }) => Math.max(0, ...highest);

// Reserved address space can dwarf all else, so each series can be turned off.
function showSeriesChoices() {
  byId("series").replaceChildren();
  for (const { name } of chosenProcess().timelines.filter(peakOf)) {
    const label = byId("series").appendChild(document.createElement("label"));
    const box = Object.assign(document.createElement("input"), { type: "checkbox", checked: !hiddenSeries.has(name) });
    box.onchange = () => {
      hiddenSeries[box.checked ? "delete" : "add"](name);
      drawTimeline();
    };
    label.className = name;
    label.append(box, ` ${name}`);
  }
}

function drawTimeline() {
  const { timelines, durationNs: totalNs } = chosenProcess();
  const shown = timelines.filter((series) => peakOf(series) > 0 && !hiddenSeries.has(series.name));
  const [holder, note] = [byId("timeline"), byId("timeline-note")];
  holder.replaceChildren();
  const peak = Math.max(0, ...shown.map(peakOf));
  if (peak === 0) {
    note.textContent = "There is no timeline: nothing is chosen, nothing was allocated, or the log has no times.";
    return;
  }
  const [width, height, left, right, top, bottom] = [holder.clientWidth, 240, 76, 24, 12, 24];
  const svg = addShape(holder, "svg", { width, height, role: "img", "aria-label": "Bytes over time" });
  const x = (ns) => left + (width - left - right) * Math.min(ns / totalNs, 1);
  const y = (bytes) => height - bottom - ((height - top - bottom) * bytes) / peak;

  for (let bytes = 0, step = 2 ** Math.ceil(Math.log2(peak / 6)); bytes <= peak; bytes += Math.max(step, 1)) {
    addShape(svg, "line", { class: "grid", x1: left, x2: width - right, y1: y(bytes), y2: y(bytes) });
    addShape(svg, "text", { x: left - 8, y: y(bytes) + 4, "text-anchor": "end" }, sizeText(bytes));
  }
  const decade = 10 ** Math.floor(Math.log10(totalNs / 10));
  const tick = [1, 2, 5, 10, 20, 50, 100].map((n) => n * decade).find((ns) => totalNs / ns <= width / 110) ?? totalNs;
  for (let ns = 0; ns <= totalNs; ns += tick) {
    addShape(svg, "text", { x: x(ns), y: height - 6, "text-anchor": "middle" }, ns ? timeText(ns) : "0");
  }
  for (const series of shown) {
    const group = addShape(svg, "g", { class: series.name });
    const steps = (values) => values.map((bytes, i) => `V${y(bytes)}H${x((i + 1) * series.intervalNs)}`).join("") +
      `V${y(series.last.at(-1))}H${x(totalNs)}`;
    if (series.name === "Heap") {
      for (const part of ["highest", "last"]) {
        addShape(group, "path", { class: part, d: `M${left},${y(0)}${steps(series[part])}V${y(0)}Z` });
      }
    } else {
      addShape(group, "path", { class: "line", d: `M${left},${y(0)}${steps(series.highest)}` });
    }
    addShape(group, "circle", { class: "peak", cx: x(series.peakNs), cy: y(peakOf(series)), r: 4 });
  }

  const cursor = addShape(svg, "line", { class: "cursor", y1: top, y2: y(0), visibility: "hidden" });
  svg.onpointermove = (event) => {
    const share = (event.clientX - svg.getBoundingClientRect().left - left) / (width - left - right);
    const ns = Math.max(0, Math.min(1, share)) * totalNs;
    for (const end of ["x1", "x2"]) cursor.setAttribute(end, x(ns));
    cursor.setAttribute("visibility", "visible");
    const figures = shown.map(({ name, highest, last, intervalNs }) =>
      `${name.toLowerCase()} up to ${sizeText(highest[Math.floor(ns / intervalNs)] ?? last.at(-1))}`);
    note.textContent = `At ${timeText(ns)}: ${figures.join(", ")}.`;
  };
  svg.onpointerleave = () => {
    cursor.setAttribute("visibility", "hidden");
    const peaks = shown.map((series) =>
      `${series.name.toLowerCase()} ${sizeText(peakOf(series))} at ${timeText(series.peakNs)}`);
    note.textContent = `The peaks: ${peaks.join(", ")}.` +
      (shown[0].name === "Heap" ? ` Pale parts were held for less than ${timeText(shown[0].intervalNs)}.` : "");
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
  showSeriesChoices();
  drawTimeline();
  showMeasure();
}

for (const { label } of data.processes) byId("process").add(new Option(label.slice(0, 100)));
byId("process-choice").hidden = data.processes.length < 2;
if (!data.hasGrowth) byId("measure").remove(GROWTH);
byId("process").onchange = showProcess;
byId("measure").onchange = showMeasure;
byId("search").oninput = drawFlame;
window.onresize = () => {
  drawTimeline();
  drawFlame();
};
showProcess();
