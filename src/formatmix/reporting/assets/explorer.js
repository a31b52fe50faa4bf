// Searching, filtering and listing the items.

const ROWS_AT_ONCE = 60;
const MOST_RUNS_SHOWN = 6;

const items = entries.map(([id, question, gold, subject, source, lang, marks, pack, place]) => {
  return { id, question, gold, subject, source, lang, marks, pack, place };
});
const folded = (text) => text.normalize("NFKC").toLowerCase();
const searchable = (item) => (item.words ??= folded([item.id, item.question, item.gold, item.subject, item.source].join("\n")));

const everywhere = "1".repeat(formats.length);
const nowhere = "0".repeat(formats.length);
const solvedCount = (marks) => statesOf(marks).replaceAll(/[^1]/g, "").length;
const settled = (...marks) => marks.every((each) => !statesOf(each).includes("2"));
const isExactly = (states) => (marks) => marks.startsWith(states);
const butFor = (states, format, state) => states.slice(0, format) + state + states.slice(format + 1);
const hasOutcome = (...wanted) => {
  const letters = wanted.map((outcome) => String.fromCharCode("a".charCodeAt(0) + outcomes.indexOf(outcome)));
  const pattern = new RegExp(`[${letters.join("")}]`, "i");
  return (marks) => pattern.test(marks);
};

// A test gets the marks of the chosen run and of the run that it is set against.
const filters = [
  { label: "All items", test: () => true, shortcut: true },
  { label: "Solved in every format", test: isExactly(everywhere) },
  { label: "Solved in no format", test: isExactly(nowhere) },
  ...(formats.length < 2 ? [] : [
    { label: "Solved in some formats only", test: (now) => /1.*0|0.*1/.test(now), shortcut: true },
    ...formats.map(({ short }, at) => ({ label: `Solved as ${short} only`, test: isExactly(butFor(nowhere, at, "1")), shortcut: !at })),
    ...formats.map(({ short }, at) => ({ label: `Failed as ${short} only`, test: isExactly(butFor(everywhere, at, "0")) })),
  ]),
  ...(runs.length < 2 ? [] : [
    {
      label: "Fixed by training",
      meaning: (now, before) => `solved in every format by ${now}, but not by ${before}`,
      test: (now, before) => now.startsWith(everywhere) && before.includes("0"),
      shortcut: true,
    },
    {
      label: "Broken by training",
      meaning: (now, before) => `solved in every format by ${before}, but not by ${now}`,
      test: (now, before) => before.startsWith(everywhere) && now.includes("0"),
      shortcut: true,
    },
    {
      label: "Gained formats",
      meaning: (now, before) => `solved in more formats by ${now} than by ${before}`,
      test: (now, before) => settled(now, before) && solvedCount(now) > solvedCount(before),
    },
    {
      label: "Lost formats",
      meaning: (now, before) => `solved in fewer formats by ${now} than by ${before}`,
      test: (now, before) => settled(now, before) && solvedCount(now) < solvedCount(before),
    },
  ]),
  { label: "A reply has no answer", test: hasOutcome("no_answer") },
  { label: "A reply was cut off", test: hasOutcome("truncated") },
  { label: "A grade is unsure", test: isUnsure },
  { label: "A request failed", test: hasOutcome("error") },
];

let matches = [];
let chosen;

function pips(marks) {
  const states = [...statesOf(marks)];
  const said = states.map((state, format) => `${formats[format].short} ${STATE[state]}`).join(", ");
  const nodes = states.map((state, format) => make("span", { className: `state-${state}` }, formats[format].short));
  return make("span", { className: "pips", title: said, role: "img", ariaLabel: said }, ...nodes);
}

function listMore() {
  const listed = $("items").children.length;
  for (const item of matches.slice(listed, listed + ROWS_AT_ONCE)) {
    const question = make("span", { className: "question", lang: item.lang }, item.question);
    const button = make("button", { tabIndex: -1, onclick: () => choose(item) }, question, pips(item.marks[$("run").value]));
    $("items").append(make("li", {}, button));
  }
}

const buttonOf = (item) => $("items").children[matches.indexOf(item)]?.firstChild;

async function choose(item) {
  Object.assign(buttonOf(chosen) ?? {}, { tabIndex: -1, ariaCurrent: null });
  chosen = item;
  Object.assign(buttonOf(item) ?? {}, { tabIndex: 0, ariaCurrent: "true" });
  const pair = new Set([$("against").selectedIndex, $("run").selectedIndex]);
  const shownRuns = [...($("narrowed").checked ? pair : runs.keys())];
  const view = item ? await itemView(item, shownRuns) : [make("p", { className: "muted" }, "No item matches.")];
  if (chosen !== item) return;
  $("item").replaceChildren(...view);
  $("item").scrollTop = 0;
}

function refresh() {
  const words = folded($("search").value).split(/\s+/).filter(Boolean);
  const found = items.filter((item) => words.every((word) => searchable(item).includes(word)));
  const [run, against, current] = ["run", "against", "filter"].map((id) => $(id).selectedIndex);
  for (const [at, filter] of filters.entries()) {
    const passing = found.filter((item) => filter.test(item.marks[run], item.marks[against]));
    filter.option.text = filter.button.textContent = `${filter.label} (${passing.length.toLocaleString("en")})`;
    filter.button.ariaPressed = at === current;
    if (at === current) matches = passing;
  }
  const meaning = filters[current].meaning?.(runs[run], runs[against]) ?? `marked with the formats that ${runs[run]} solves`;
  $("matches").textContent = `${matches.length.toLocaleString("en")} of ${items.length.toLocaleString("en")}, ${meaning}`;
  $("items").replaceChildren();
  $("items").scrollTop = 0;
  listMore();
  choose(buttonOf(chosen) ? chosen : matches[0]);
}

for (const filter of filters) {
  filter.option = $("filter").appendChild(new Option());
  filter.button = make("button");
  filter.button.addEventListener("click", () => {
    filter.option.selected = true;
    refresh();
  });
  if (filter.shortcut) $("shortcuts").append(filter.button);
}
for (const id of ["run", "against"]) {
  $(id).append(...runs.map((name, at) => new Option(name, at)));
  $(id).parentElement.hidden = runs.length < 2;
}
$("run").selectedIndex = runs.length - 1;
$("narrowed").checked = runs.length > MOST_RUNS_SHOWN;
$("narrowed").parentElement.hidden = runs.length < 3;
for (const id of ["search", "filter", "run", "against", "narrowed"]) $(id).addEventListener("input", refresh);

$("items").addEventListener("scroll", ({ target }) => {
  if (target.scrollTop + 2 * target.clientHeight > target.scrollHeight) listMore();
});
$("items").addEventListener("keydown", (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const next = matches[matches.indexOf(chosen) + step];
  if (!next) return;
  event.preventDefault();
  if (!buttonOf(next)) listMore();
  choose(next);
  buttonOf(next).focus();
});

refresh();
