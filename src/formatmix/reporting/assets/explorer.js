// The explorer's controls, its list, and the address that holds their state.

const ROWS_AT_ONCE = 60;
const MOST_RUNS_SHOWN = 6;
const STATE_DIGITS = { solved: "1", failed: "0" };

const numeral = (count) => count.toLocaleString("en");
const slug = (text) => text.toLowerCase().replaceAll(" ", "-");
const stateSelects = [...$("states").querySelectorAll("select")];
// By their names in the address.
const controls = new Map([
  ...["search", "filter", "run", "against"].map((id) => [id, $(id)]),
  ...stateSelects.map((select) => [select.name, select]),
]);
const narrowedAtFirst = runs.length > MOST_RUNS_SHOWN;

let matches = [];
let chosen;
let explorerUsed = false;

function pips(marks) {
  const states = [...statesOf(marks)];
  const said = states.map((state, format) => `${formats[format].short} ${STATE[state]}`).join(", ");
  const nodes = states.map((state, format) => make("span", { className: `state-${state}` }, formats[format].short));
  return make("span", { className: "pips", title: said, role: "img", ariaLabel: said }, ...nodes);
}

/** List the next rows, and as many more as it takes to reach `item`. */
function listMore(item) {
  const listed = $("items").children.length;
  for (const each of matches.slice(listed, Math.max(listed, matches.indexOf(item)) + ROWS_AT_ONCE)) {
    const question = make("span", { className: "question", lang: each.lang }, each.question);
    const button = make("button", { tabIndex: -1, onclick: () => openItem(each, { reveal: true }) }, question, pips(each.marks[$("run").selectedIndex]));
    $("items").append(make("li", {}, button));
  }
}

const buttonOf = (item) => $("items").children[matches.indexOf(item)]?.firstChild;

async function choose(item) {
  Object.assign(buttonOf(chosen) ?? buttonOf(matches[0]) ?? {}, { tabIndex: -1, ariaCurrent: null });
  chosen = item;
  Object.assign(buttonOf(item) ?? buttonOf(matches[0]) ?? {}, { tabIndex: 0, ariaCurrent: buttonOf(item) ? "true" : null });
  const pair = new Set([$("against").selectedIndex, $("run").selectedIndex]);
  const shownRuns = [...($("narrowed").checked ? pair : runs.keys())];
  const view = item ? await itemView(item, shownRuns) : [make("p", { className: "muted" }, "No item matches.")];
  if (chosen !== item) return;
  $("item").replaceChildren(...view);
  $("item").scrollTop = 0;
}

/** In a narrow window the item stands below the list, where it would be off the screen. */
const isStacked = () => $("item").offsetLeft <= $("items").offsetLeft;

async function openItem(item, { reveal = false } = {}) {
  const shown = choose(item);
  writeAddress();
  await shown;
  if (reveal && isStacked()) $("item").scrollIntoView();
}

function tell(text) {
  Object.assign($("left-out"), { textContent: text, hidden: !text });
}

/** What a search missed because the page does not hold every item. */
function missedBySearch() {
  if (!leftOut.count || !$("search").value.trim()) return "";
  if (!itemsLeftOut.length) return `This search misses the ${numeral(leftOut.count)} items that were left out of the page.`;
  const missed = search(itemsLeftOut, $("search").value);
  const examples = missed.slice(0, 3).map(({ id, question }) => `“${question}” (${id})`).join(", ");
  const found = missed.length === 1 ? "1 matching item was" : `${numeral(missed.length)} matching items were`;
  return missed.length ? `${found} left out of the page: ${examples}${missed.length > 3 ? " and more" : ""}. The run's responses.jsonl has every reply.` : "";
}

/** List what the controls select. `stay` keeps the open item even where it is no longer among them. */
function refresh(stay) {
  const [run, against, current] = ["run", "against", "filter"].map((id) => $(id).selectedIndex);
  const wanted = new RegExp(`^${stateSelects.map((select) => STATE_DIGITS[select.value] ?? ".").join("")}`);
  const found = search(items, $("search").value).filter((item) => wanted.test(item.marks[run]));
  for (const [at, filter] of filters.entries()) {
    const passing = found.filter((item) => filter.test(item.marks[run], item.marks[against], item, run));
    const label = (isTuned(run, against) && filter.tunedLabel) || filter.label;
    filter.option.text = filter.button.textContent = `${label} (${numeral(passing.length)})`;
    filter.button.ariaPressed = at === current;
    if (at === current) matches = passing;
  }
  const item = chosen && (stay || matches.includes(chosen)) ? chosen : matches[0];
  const meaning = filters[current].meaning?.(runs[run], runs[against]) ?? `marked with the formats that ${runs[run]} solves`;
  const apart = item && !matches.includes(item) ? ". The open item is not among them" : "";
  $("matches").textContent = `${numeral(matches.length)} of ${numeral(items.length)}, ${meaning}${apart}`;
  tell(missedBySearch());
  $("items").replaceChildren();
  listMore(item);
  const shown = choose(item);
  $("items").scrollTop = (buttonOf(item)?.offsetTop ?? 0) - $("items").offsetTop - $("items").clientHeight / 3;
  return shown;
}

/** `section` is the one to which the reader went after using the explorer. */
function writeAddress(section) {
  const set = [...controls].filter(([name, control]) => control.value && (runs.length > 1 || !["run", "against"].includes(name)));
  const state = new URLSearchParams(benchmark && shownBenchmark ? { benchmark: shownBenchmark } : {});
  for (const [name, control] of set) state.set(name, control.value);
  if ($("narrowed").checked !== narrowedAtFirst) state.set("two-runs", $("narrowed").checked ? "yes" : "no");
  if (chosen) state.set("item", chosen.id);
  if (section) state.set("section", section);
  history.replaceState(null, "", `#${state}`);
  explorerUsed = true;
}

/** A sentence for each thing that the address names and the page does not hold. */
function missingFrom(state) {
  const said = [];
  if (state.has("benchmark") && benchmark !== shownBenchmark) {
    said.push(`The address names the benchmark ${benchmark}, which is not in this page.${shownBenchmark ? ` It shows ${shownBenchmark} instead.` : ""}`);
  }
  for (const name of ["run", "against"].filter((name) => state.has(name) && !runs.includes(state.get(name)))) {
    said.push(`The address names the run ${state.get(name)}, which is not in this page. It shows ${$(name).value} instead.`);
  }
  if (state.has("item") && !items.some((item) => item.id === state.get("item"))) {
    said.push(`The address names the item ${state.get("item")}, which ${leftOut.count ? "was left out of" : "is not in"} this page.`);
  }
  return said.join(" ");
}

async function readAddress() {
  const state = address();
  const atFirst = { run: runs.at(-1), against: runs[0] };
  for (const [name, control] of controls) {
    control.value = state.get(name) ?? atFirst[name] ?? "";
    if (control.selectedIndex < 0) control.value = atFirst[name] ?? "";
  }
  $("narrowed").checked = state.has("two-runs") ? state.get("two-runs") === "yes" : narrowedAtFirst;
  chosen = items.find((item) => item.id === state.get("item"));
  const missing = missingFrom(state);
  const opensItem = chosen && isStacked() && !state.has("section");
  explorerUsed = [...state.keys()].some((name) => name === "item" || controls.has(name));
  if ($("search").value) await loadPrompts();
  const shown = refresh(true);
  if (missing) tell(missing);
  $(missing ? "left-out" : (state.get("section") ?? (explorerUsed ? "explorer" : benchmark && "switch")))?.scrollIntoView({ block: missing ? "center" : "start" });
  await shown;
  if (opensItem && !missing) $("item").scrollIntoView();
}

const focusList = () => (buttonOf(chosen) ?? buttonOf(matches[0]))?.focus({ preventScroll: true });

for (const [at, filter] of filters.entries()) {
  filter.option = $("filter").appendChild(new Option("", at ? (filter.id ?? slug(filter.label)) : ""));
  filter.button = make("button");
  filter.button.addEventListener("click", () => {
    filter.option.selected = true;
    refresh();
    writeAddress();
    focusList();
  });
  if (filter.shortcut) $("shortcuts").append(filter.button);
}
for (const id of ["run", "against"]) {
  $(id).append(...runs.map((name) => new Option(name, name)));
  $(id).parentElement.hidden = runs.length < 2;
}
$("narrowed").parentElement.hidden = runs.length < 3;
for (const control of [...controls.values(), $("narrowed")]) {
  // After a choice with the mouse the arrow keys move through the items. From the keyboard they stay with the menu.
  let clicked = false;
  control.addEventListener("pointerdown", () => (clicked = control !== $("search")));
  control.addEventListener("keydown", () => (clicked = false));
  control.addEventListener("input", async () => {
    if ($("search").value) await loadPrompts();
    refresh(["run", "against", "narrowed"].includes(control.id));
    writeAddress();
    if (clicked) focusList();
  });
}

$("items").addEventListener("scroll", ({ target }) => {
  if (target.scrollTop + 2 * target.clientHeight > target.scrollHeight) listMore();
});
$("explorer").addEventListener("keydown", (event) => {
  if (event.isComposing || event.target.closest("select, #item")) return;
  const next = matches[matches.indexOf(chosen) + { ArrowDown: 1, ArrowUp: -1 }[event.key]];
  if (!next) return;
  event.preventDefault();
  if (!buttonOf(next)) listMore();
  openItem(next);
  buttonOf(next).focus();
});

addEventListener("hashchange", async () => {
  const section = location.hash.slice(1);
  if ($(section)) {
    if (explorerUsed || benchmark) writeAddress(section);
  } else if (address().get("benchmark") !== benchmark) {
    location.reload();
  } else {
    await readAddress();
    if (explorerUsed) focusList();
  }
});
// A link to the address that the page already has raises no hashchange.
for (const link of document.querySelectorAll(".panels a, td.link a")) link.addEventListener("click", () => $("explorer").scrollIntoView());

readAddress();
