"use strict";
// Draws a search tree, for the report and the viewer.
// Whatever an agent wrote enters the page through textContent alone.

const LEFT = 56, TOP = 14, LANE = 28, NARROWEST_STEP = 7;
const SHAPES = {
  valid: "M-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0",
  best: "M0-7L7 0 0 7-7 0Z",
  unscored: "M-3.5-3.5L3.5 3.5M3.5-3.5L-3.5 3.5",
};

function add(parent, tag, attributes = {}, text = "") {
  const child = document.createElementNS(parent.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) child.setAttribute(name, value);
  child.textContent = text;
  return parent.appendChild(child);
}

const figure = (value) => (value === null ? "unknown" : String(Number(value.toPrecision(4))));

// Returns about `count` round numbers from `low` to `high`, at least `finest` apart.
function ticks(low, high, count, finest = 0) {
  if (!Number.isFinite(high - low)) return [];
  if (high - low <= Math.abs(high) * 1e-9) return [low];
  const rough = (high - low) / Math.max(1, count), power = 10 ** Math.floor(Math.log10(rough));
  const gap = Math.max(finest, power * [1, 2, 5, 10].find((times) => times * power * 1.3 >= rough));
  const first = Math.ceil(low / gap), last = Math.floor(high / gap + 1e-9);
  return Array.from({ length: last - first + 1 }, (_, n) => (first + n) * gap);
}

// Draws a line across a chart at each round value, and returns the height of any value.
function drawLevels(chart, values, width, height) {
  const low = values.reduce((a, b) => Math.min(a, b), Infinity);
  const high = values.reduce((a, b) => Math.max(a, b), -Infinity);
  const y = (value) => TOP + height * (high > low ? (high - value) / (high - low) : 0.5);
  for (const level of ticks(low, high, 4)) drawLevel(chart, y(level), width, figure(level));
  return y;
}

function drawLevel(chart, y, width, name) {
  add(chart, "line", { class: "rule", x1: LEFT, x2: width, y1: y, y2: y });
  add(chart, "text", { x: LEFT - 6, y: y + 4, "text-anchor": "end" }, name);
}

// Each step has `step`, `parent`, `val` and `status`. A click calls `choose` with a step's number.
function drawTree(tree, steps, best, choose, height = 230) {
  const last = Math.max(1, ...steps.map((step) => step.step));
  const width = Math.max(tree.parentElement.clientWidth, LEFT + 30 + last * NARROWEST_STEP);
  const lane = TOP + height + LANE;
  tree.replaceChildren();
  tree.setAttribute("width", width);
  tree.setAttribute("height", lane + 30);
  const level = drawLevels(tree, steps.map((step) => step.val).filter((score) => score !== null), width, height);
  const x = (number) => LEFT + 12 + (number / last) * (width - LEFT - 30);
  const y = (score) => (score === null ? lane : level(score));
  drawLevel(tree, lane, width, "no score");
  for (const number of ticks(0, last, width / 80, 1)) {
    add(tree, "text", { x: x(number), y: lane + 24, "text-anchor": "middle" }, number);
  }
  const byNumber = new Map(steps.map((step) => [step.step, step]));
  for (const step of steps) {
    const parent = byNumber.get(step.parent);
    if (!parent) continue;
    const [from, to] = [x(parent.step), x(step.step)], middle = (from + to) / 2;
    const d = `M${from} ${y(parent.val)}C${middle} ${y(parent.val)} ${middle} ${y(step.val)} ${to} ${y(step.val)}`;
    add(tree, "path", { class: "edge", "data-step": step.step, d });
  }
  for (const step of steps) {
    const unscored = step.status === "running" ? "running" : "unscored";
    const kind = step.step === best ? "best" : step.val === null ? unscored : "valid";
    const place = `translate(${x(step.step)} ${y(step.val)})`;
    const node = add(tree, "g", { class: `node ${kind}`, "data-step": step.step, role: "option", transform: place });
    add(node, "title", {}, `Step ${step.step}: ${step.val === null ? step.status : figure(step.val)}`);
    add(node, "circle", { r: 9 });
    add(node, "path", { d: SHAPES[kind] ?? SHAPES.valid });
    node.addEventListener("click", () => choose(step.step));
  }
}

// Rings one step, and darkens the line that leads to it from the baseline.
function markStep(tree, steps, number) {
  const byNumber = new Map(steps.map((step) => [step.step, step]));
  const lineage = new Set();
  for (let at = byNumber.get(number); at && !lineage.has(at.step); at = byNumber.get(at.parent)) lineage.add(at.step);
  for (const edge of tree.querySelectorAll(".edge")) {
    edge.classList.toggle("lineage", lineage.has(Number(edge.dataset.step)));
  }
  for (const node of tree.querySelectorAll(".node")) {
    node.setAttribute("aria-selected", Number(node.dataset.step) === number);
  }
}
