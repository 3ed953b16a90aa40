"use strict";
// Whatever an agent wrote enters the page through textContent alone.

const chooser = document.getElementById("run");
const tree = document.getElementById("tree");
const details = document.getElementById("step");
const LEFT = 64, TOP = 16, PLOT_HEIGHT = 230, LANE = 34, NARROWEST_STEP = 11;
const SHAPES = {
  valid: "M-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0",
  best: "M0-7L7 0 0 7-7 0Z",
  unscored: "M-3.5-3.5L3.5 3.5M3.5-3.5L-3.5 3.5",
};
let shown = { run: null, steps: [], step: 0 };

function add(parent, tag, attributes = {}, text = "") {
  const child = document.createElementNS(parent.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) child.setAttribute(name, value);
  child.textContent = text;
  return parent.appendChild(child);
}

const figure = (value) => (value === null ? "unknown" : String(Number(value.toPrecision(4))));
const count = (value) => (value === null ? "unknown" : value.toLocaleString("en"));

async function unpack(run) {
  const packed = atob(document.getElementById(`steps-${run}`).textContent);
  const bytes = new Blob([Uint8Array.from(packed, (letter) => letter.charCodeAt(0))]);
  return new Response(bytes.stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

function drawTree(steps, best) {
  const last = Math.max(1, ...steps.map((step) => step.step));
  const width = Math.max(tree.parentElement.clientWidth, LEFT + 30 + last * NARROWEST_STEP);
  const scores = steps.map((step) => step.val).filter((score) => score !== null);
  const low = Math.min(...scores), high = Math.max(...scores);
  const lane = TOP + PLOT_HEIGHT + LANE;
  const x = (number) => LEFT + 12 + (number / last) * (width - LEFT - 30);
  const y = (score) =>
    score === null ? lane : TOP + PLOT_HEIGHT * (high > low ? (high - score) / (high - low) : 0.5);

  tree.replaceChildren();
  tree.setAttribute("width", width);
  tree.setAttribute("height", lane + 32);
  const levels = scores.length ? new Set([0, 1, 2, 3, 4].map((n) => low + ((high - low) * n) / 4)) : [];
  for (const level of [...levels, null]) {
    add(tree, "line", { class: "rule", x1: LEFT, x2: width, y1: y(level), y2: y(level) });
    const name = level === null ? "no score" : figure(level);
    add(tree, "text", { x: LEFT - 6, y: y(level) + 4, "text-anchor": "end" }, name);
  }
  for (let number = 0; number <= last; number += Math.ceil(last / 10)) {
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
    const kind = step.step === best ? "best" : step.val === null ? "unscored" : "valid";
    const place = `translate(${x(step.step)} ${y(step.val)})`;
    const node = add(tree, "g", { class: `node ${kind}`, "data-step": step.step, role: "option", transform: place });
    add(node, "title", {}, `Step ${step.step}: ${step.val === null ? step.status : figure(step.val)}`);
    add(node, "circle", { r: 9 });
    add(node, "path", { d: SHAPES[kind] });
    node.addEventListener("click", () => showStep(step.step));
  }
}

function showStep(number) {
  const byNumber = new Map(shown.steps.map((step) => [step.step, step]));
  const step = byNumber.get(number);
  if (!step) return;
  shown.step = number;
  const lineage = new Set();
  for (let at = step; at && !lineage.has(at.step); at = byNumber.get(at.parent)) lineage.add(at.step);
  for (const edge of tree.querySelectorAll(".edge")) {
    edge.classList.toggle("lineage", lineage.has(Number(edge.dataset.step)));
  }
  for (const node of tree.querySelectorAll(".node")) {
    node.setAttribute("aria-selected", Number(node.dataset.step) === number);
  }

  details.replaceChildren();
  const origin = step.parent === null ? "" : `, from step ${step.parent}`;
  add(details, "h3", {}, `Step ${number}${origin}: ${step.status}`);
  const facts = [
    step.val !== null && `validation ${figure(step.val)}`,
    step.test !== null && `test ${figure(step.test)}`,
    step.seconds !== null && `${step.seconds.toFixed(1)} s`,
    step.calls ? `${count(step.tokens_in)} tokens in, ${count(step.tokens_out)} out` : "no model call",
    step.calls && `${figure(step.usd)} USD`,
  ];
  add(details, "p", {}, facts.filter(Boolean).join(" · "));
  for (const [title, text] of [["Reason", step.reason], ["Idea", step.idea], ["Diff", step.diff], ["Output", step.output]]) {
    if (!text) continue;
    add(details, "h4", {}, title);
    const block = add(details, "pre", { class: { Diff: "diff", Output: "output" }[title] ?? "prose" });
    for (const line of title === "Diff" ? text.split(/(?<=\n)/) : [text]) {
      const change = title === "Diff" && { "+": "added", "-": "removed" }[line[0]];
      add(block, "span", change ? { class: change } : {}, line);
    }
  }
  add(add(details, "p", { class: "quiet" }, "In full: "), "code", {}, `fmlbench show ${shown.run} --step ${number}`);
}

async function showRun(run, number) {
  chooser.value = run;
  const steps = await unpack(run);
  if (chooser.value !== run) return; // another was chosen meanwhile
  // The store chose these steps. Each is absent where the run has none.
  const { better, metric, best, selected } = chooser.selectedOptions[0].dataset;
  shown = { run, steps, step: 0 };
  document.getElementById("axis").textContent =
    `Steps run left to right, at the height of their validation ${metric}; ${better} is better.`;
  document.getElementById("selected").textContent =
    selected === undefined ? "No step is selected." : `Step ${selected} is selected as the run's result.`;
  details.replaceChildren();
  drawTree(steps, Number(best));
  showStep(number ?? Number(best ?? 0));
}

function followLink() {
  const [run, number] = location.hash.slice(1).split("/");
  if (!document.getElementById(`steps-${run}`)) return false;
  showRun(run, Number(number) || 0);
  document.getElementById("runs").scrollIntoView();
  return true;
}

chooser.addEventListener("change", () => showRun(chooser.value));
tree.addEventListener("keydown", (event) => {
  const move = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (move) showStep(shown.step + move);
});
window.addEventListener("hashchange", followLink);
if (!followLink() && chooser.value) showRun(chooser.value);
