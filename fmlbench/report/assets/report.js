// Shows the report's search trees and their steps. It follows tree.js in one script.

const chooser = document.getElementById("run");
const tree = document.getElementById("tree");
const details = document.getElementById("step");
let shown = { run: null, steps: [], step: 0 };

const count = (value) => (value === null ? "unknown" : value.toLocaleString("en"));

async function unpack(run) {
  const packed = atob(document.getElementById(`steps-${run}`).textContent);
  const bytes = new Blob([Uint8Array.from(packed, (letter) => letter.charCodeAt(0))]);
  return new Response(bytes.stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

function showStep(number) {
  const step = shown.steps.find((each) => each.step === number);
  if (!step) return;
  shown.step = number;
  markStep(tree, shown.steps, number);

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
  drawTree(tree, steps, Number(best), showStep);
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
