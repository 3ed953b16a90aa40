// The keyboard. A key presses the element that names it in data-key, or moves through a list.

const MOVES = { j: 1, k: -1 }, STEP_MOVES = { ...MOVES, ArrowRight: 1, ArrowLeft: -1 };
let aimedAt = null; // the step that is on its way, so that a held key keeps going

function moveStep(by) {
  const rows = all("#steps a"), from = (loading && aimedAt) || $("#steps [aria-current]");
  const row = rows[rows.indexOf(from) + by];
  if (!row) return;
  if (document.activeElement.closest("#steps")) row.focus({ preventScroll: true });
  go((aimedAt = row).href, { entry: "replaceState" });
}

function moveRow(by) {
  const rows = all("[data-row]").filter((row) => row.checkVisibility());
  rows[Math.max(0, rows.indexOf(document.activeElement) + by)]?.focus();
}

// Does what the key stands for, and tells whether it stands for anything here.
function press({ key, target }) {
  const named = all("[data-key]").find((each) => each.dataset.key === key);
  const tree = target.closest('.tree:not([data-parameter=""])');
  const scrolls = key.startsWith("Arrow") && target.matches("pre, .code, .tail");
  if (named?.matches("input, textarea")) named.focus();
  else if (named) named.click();
  else if (tree && STEP_MOVES[key]) openNode(tree, Math.max(0, Number(tree.dataset.current) + STEP_MOVES[key]));
  else if ($("#steps") && STEP_MOVES[key] && !scrolls) moveStep(STEP_MOVES[key]);
  else if (MOVES[key]) moveRow(MOVES[key]);
  else if (key === "x") target.closest("tr")?.querySelector(".pick")?.click();
  else return false;
  return true;
}

document.addEventListener("keydown", (event) => {
  const isHeld = event.ctrlKey || event.metaKey || event.altKey;
  if (event.target.matches("input:not(.pick), textarea, select")) {
    if (event.key === "Enter" && isHeld) event.target.form.requestSubmit();
    else if (event.key === "Escape") event.target.blur();
    else return;
    event.preventDefault();
  } else if (!isHeld && !$("#keys").open && press(event)) event.preventDefault();
});
