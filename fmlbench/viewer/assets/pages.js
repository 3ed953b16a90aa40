// Moves between pages without a reload, and keeps the open page live.
// The server writes every page. This script only brings the document into line with it.

const POLL_MS = 400, TYPING_MS = 150;
const $ = (selector) => document.querySelector(selector);
const all = (selector) => [...document.querySelectorAll(selector)];
const picked = new Set(); // the runs to compare
let loading = null; // the AbortController of the page that is on its way
let moves = 0; // an answer that was asked for before the latest move is out of date
let typing = null;

// Makes `old` like `fresh`, and keeps what the reader has scrolled, opened, typed or selected.
function morph(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeType !== Node.ELEMENT_NODE) return void (old.nodeValue = fresh.nodeValue);
  const isChart = fresh.hasAttribute("data-chart");
  const isOwn = (name) => name === "open" || (isChart && (name === "width" || name === "height"));
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name) && !isOwn(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value && !isOwn(name)) old.setAttribute(name, value);
  if (isChart) return;
  const named = new Map([...old.children].filter((child) => child.id).map((child) => [child.id, child]));
  const unnamed = [...old.childNodes].filter((child) => !child.id);
  const children = [...fresh.childNodes].map((child) => {
    const kept = child.id ? named.get(child.id) : unnamed.shift();
    if (kept?.nodeName !== child.nodeName || kept.hasAttribute?.("data-chart") !== child.hasAttribute?.("data-chart")) return child;
    morph(kept, child);
    return kept;
  });
  const wanted = new Set(children);
  for (const child of [...old.childNodes]) if (!wanted.has(child)) child.remove();
  let next = old.firstChild;
  for (const child of children) {
    if (child === next) next = next.nextSibling;
    else old.insertBefore(child, next);
  }
}

// Shows a page's HTML, and tells whether it belongs to another place than the one before.
function show(html) {
  const page = new DOMParser().parseFromString(html, "text/html"), main = page.querySelector("main");
  if (!main) return void location.reload(); // the server has failed, and the browser can say how
  const isElsewhere = main.dataset.place !== $("main").dataset.place, before = $(".split article")?.id;
  const slider = $("#slider"), wasAtItsEnd = slider && isAtItsEnd(slider);
  document.title = page.title;
  morph($("#sections"), page.querySelector("#sections"));
  if (isElsewhere) $("main").replaceWith(main);
  else morph($("main"), main);
  if (wasAtItsEnd && slider.defaultValue === slider.max) slider.value = slider.max; // even while it has the focus
  settle();
  if (isElsewhere || before !== $(".split article")?.id) revealStep();
  return isElsewhere;
}

// Adds to a page what only the browser knows.
function settle() {
  drawCharts();
  showWaits();
  showPicked();
  const slider = $("#slider:not(:focus)"); // whose scale grows with a live run
  if (slider && !loading) slider.value = slider.defaultValue;
}

function showWaits() {
  for (const time of all("[data-since]")) {
    const seconds = Math.max(0, Math.floor(Date.now() / 1000 - time.dataset.since));
    time.textContent = seconds < 60 ? `${seconds}s` : `${Math.floor(seconds / 60)}m ${seconds % 60}s`;
  }
}

function showPicked() {
  for (const box of all(".pick")) box.checked = picked.has(box.value);
  const button = $("#compare-picked");
  if (!button) return;
  button.disabled = picked.size < 2;
  button.textContent = ["Pick two to compare", "Pick one more", "Compare these two"][picked.size];
}

// Scrolls the list of steps and the trees, but not the page, to the open step.
function revealStep() {
  const row = $("#steps [aria-current]"), list = $("#steps");
  if (row && (row.offsetTop < list.scrollTop || row.offsetTop + row.offsetHeight > list.scrollTop + list.clientHeight)) {
    list.scrollTop = row.offsetTop - list.clientHeight / 2;
  }
  for (const node of all('.tree [aria-selected="true"]')) {
    const frame = node.closest(".scroll"), x = node.getBoundingClientRect().x - frame.getBoundingClientRect().x;
    if (x < 0 || x > frame.clientWidth - 20) frame.scrollLeft += x - frame.clientWidth / 2;
  }
}

// Returns the server's answer. If there is none, it says so on the page and returns null.
async function ask(address, shown, signal) {
  try {
    const response = await fetch(address, { headers: { "X-Shown": shown }, signal });
    $("#offline").hidden = response.status !== 403;
    return response.status === 403 ? null : response;
  } catch {
    if (!signal?.aborted) $("#offline").hidden = false;
    return null;
  }
}

// Runs `work` as the one thing that the reader is waiting for. Stop, or the next one, ends it.
async function load(work) {
  loading?.abort();
  const own = (loading = new AbortController());
  moves += 1;
  document.body.ariaBusy = "true";
  try {
    await work(own.signal);
  } catch (error) {
    if (!own.signal.aborted) throw error;
  } finally {
    if (loading === own) [loading, document.body.ariaBusy] = [null, "false"];
  }
}

function isOutOfView(element) {
  const top = element?.getBoundingClientRect().top;
  return top < 0 || top > innerHeight - 80;
}

// `entry` is what becomes of the history: "pushState", "replaceState" or, for Back, null.
function go(address, { entry = "pushState", keepFields = false, toTop = false } = {}) {
  clearTimeout(typing);
  return load(async (signal) => {
    const html = await (await ask(address, "none", signal))?.text();
    if (!html || signal.aborted) return;
    const top = entry ? 0 : (history.state?.top ?? 0);
    if (entry) history.replaceState({ top: scrollY }, "");
    if (entry && new URL(address, location).href !== location.href) history[entry](null, "", address);
    const isElsewhere = show(html);
    if (!keepFields) for (const form of all("main form")) form.reset();
    if (isElsewhere) $("main").focus({ preventScroll: true });
    if (isElsewhere || toTop) scrollTo(0, top);
    else if (isOutOfView($(".split article"))) $(".split article").scrollIntoView();
  });
}

async function poll() {
  const started = performance.now(), before = moves, shown = $("main").dataset.shown;
  try {
    if (shown && !loading && !document.hidden) {
      const html = await (await ask(location.href, shown))?.text();
      if (html && before === moves) show(html);
      showWaits();
    }
  } finally {
    // A costly page rests for as long as it took. A run's page must keep up with its steps.
    setTimeout(poll, $("#steps") ? POLL_MS : Math.max(POLL_MS, performance.now() - started));
  }
}

const isAtItsEnd = (slider) => Number(slider.value) >= Number(slider.max);

function submit(form, entry) {
  const fields = new FormData(form), slider = form.querySelector("#slider");
  if (slider && isAtItsEnd(slider)) fields.delete("at");
  const query = new URLSearchParams([...fields].filter(([, value]) => value !== ""));
  return go(`${form.getAttribute("action")}?${query}`, { entry, keepFields: true });
}

// The file is fetched first, so that a failure is shown and not saved under the file's name.
function download(link) {
  return load(async (signal) => {
    const response = await ask(link.href, "none", signal);
    if (!response) return;
    const problem = $("#sql-problem");
    problem.hidden = response.headers.has("Content-Disposition");
    if (!problem.hidden) {
      const page = new DOMParser().parseFromString(await response.text(), "text/html");
      problem.textContent = page.querySelector("main [role=alert]").textContent;
      return;
    }
    const href = URL.createObjectURL(await response.blob());
    Object.assign(document.createElement("a"), { href, download: link.download }).click();
    URL.revokeObjectURL(href);
  });
}

const BUTTONS = {
  theme() {
    const isDark = getComputedStyle(document.documentElement).getPropertyValue("--is-dark") === "1";
    document.documentElement.dataset.theme = localStorage.theme = isDark ? "light" : "dark";
  },
  help: () => $("#keys").showModal(),
  stop: () => loading?.abort(),
  unfold() {
    const open = all(".turn").some((turn) => !turn.open);
    for (const turn of all(".turn")) turn.open = open;
  },
  "compare-picked"(button) {
    const [a, b] = picked;
    go(`${button.dataset.address}&${new URLSearchParams({ a, b })}`);
  },
};

document.addEventListener("click", (event) => {
  const button = event.target.closest("button");
  if (button) return BUTTONS[button.id]?.(button);
  if (event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  const isOnRow = !event.target.closest("td:has(input)") && getSelection().isCollapsed;
  const link = event.target.closest("a[href]") ?? (isOnRow && event.target.closest(".rows tr")?.querySelector("[data-row]"));
  if (!link) return;
  event.preventDefault();
  if (link.hash) $(link.hash).focus();
  else if (link.download) download(link);
  else go(link.href, { toTop: "top" in link.dataset });
});

document.addEventListener("submit", (event) => {
  if (event.target.method === "dialog") return;
  event.preventDefault();
  submit(event.target, "pushState");
});

document.addEventListener("input", ({ target }) => {
  if (target.matches(".pick")) {
    if (!picked.delete(target.value)) picked.add(target.value);
    if (picked.size > 2) picked.delete([...picked][0]);
    return showPicked();
  }
  if (target.form?.dataset.instant !== "") return;
  const slider = $("#slider");
  if (target.id === "unit") slider.value = slider.max;
  if (slider) $("output").textContent = isAtItsEnd(slider) ? "all" : slider.value;
  clearTimeout(typing);
  moves += 1;
  typing = setTimeout(async function send() {
    // The server would finish an abandoned leaderboard all the same, so they go one at a time.
    if (loading) return void (typing = setTimeout(send, 30));
    await submit(target.form, "replaceState");
    if (slider && target !== slider) slider.value = slider.defaultValue; // its scale may be new
  }, TYPING_MS);
});

document.addEventListener("change", ({ target }) => {
  if (target.form?.dataset.instant === "change") submit(target.form, "replaceState");
});

window.addEventListener("popstate", () => go(location.href, { entry: null }));
if (localStorage.theme) document.documentElement.dataset.theme = localStorage.theme;
document.addEventListener("DOMContentLoaded", () => {
  settle();
  revealStep();
  setTimeout(poll, POLL_MS);
});
