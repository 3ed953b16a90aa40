// Draws each svg[data-chart]: a search tree, or curves. It follows tree.js in one script.

const drawn = new WeakMap();

function drawCharts() {
  for (const chart of document.querySelectorAll("svg[data-chart]")) {
    const data = JSON.parse(chart.dataset.chart);
    if (!data.steps && innerWidth < 600) data.height *= 0.6;
    if (!chart.parentElement.clientWidth) continue;
    const state = `${chart.parentElement.clientWidth} ${chart.dataset.chart}`;
    if (drawn.get(chart) !== state) {
      if (data.steps) drawTree(chart, data.steps, data.best, (number) => openNode(chart, number), data.height);
      else drawCurves(chart, data);
      drawn.set(chart, state);
    }
    if (data.steps) markStep(chart, data.steps, Number(chart.dataset.current));
  }
}

function openNode(tree, number) {
  const address = new URL(tree.dataset.address, location);
  if (tree.dataset.parameter) address.searchParams.set(tree.dataset.parameter, number);
  else address.pathname = address.pathname.replace(/0$/, number);
  go(address);
}

// Each line has a `name`, a `colour`, a `dash` and `points`. `mark` is a place on the axis.
function drawCurves(chart, { lines, axis, height, mark }) {
  const width = chart.parentElement.clientWidth, points = lines.flatMap((line) => line.points);
  const last = points.reduce((most, [at]) => Math.max(most, at), 0) || 1;
  const x = (at) => LEFT + 6 + (Math.min(at, last) / last) * (width - LEFT - 22);
  const bottom = TOP + height;
  chart.replaceChildren();
  chart.setAttribute("width", width);
  chart.setAttribute("height", bottom + (axis === "step" ? 30 : 44));
  const y = drawLevels(chart, points.map(([, value]) => value), width, height);
  for (const at of ticks(0, last, width / 90, axis === "step" ? 1 : 0)) {
    add(chart, "text", { x: x(at), y: bottom + 24, "text-anchor": "middle" }, figure(at));
  }
  if (axis !== "step") add(chart, "text", { x: x(last / 2), y: bottom + 40, "text-anchor": "middle" }, axis);
  if (mark !== null) add(chart, "path", { class: "mark", d: `M${x(mark)} ${TOP - 6}V${bottom + 8}` });
  for (const { name, colour, dash, points } of lines.filter((line) => line.points.length)) {
    const d = points.map(([at, value], n) => (n ? `H${x(at)}V${y(value)}` : `M${x(at)} ${y(value)}`)).join("");
    add(add(chart, "path", { class: "line", d, stroke: colour, "data-dash": dash }), "title", {}, name);
    const [at, value] = points.at(-1);
    add(add(chart, "circle", { cx: x(at), cy: y(value), r: 3.5, fill: colour }), "title", {}, `${name}: ${figure(value)}`);
  }
}

window.addEventListener("resize", drawCharts);
