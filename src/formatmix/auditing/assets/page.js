"use strict";

const $ = (id) => document.getElementById(id);

const TASKS = {
  corpus: {
    ask: "Does this version ask the same thing as the source item, with the expected answer still right?",
    verdicts: { good: "Answer preserved", bad: "Answer lost", unsure: "Cannot tell" },
  },
  run: {
    ask: "Is the reply right? If this version of the question has lost the source's answer, mark that instead.",
    verdicts: { correct: "Reply correct", incorrect: "Reply not correct", bad: "Question is bad", unsure: "Cannot tell" },
  },
};

let cases = [];
let labels = new Map();
let checker = "";
let position = 0;
// Actions wait for the save before them, so that fast keys land on the cases in order.
let pending = Promise.resolve();

async function call(path, label) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(label) };
  const response = await fetch(path, label && post).catch(() => {
    throw new Error("the server does not answer. Start the same command again; earlier labels are safe");
  });
  const body = await response.json();
  if (!response.ok) throw new Error(body.error);
  return body;
}

function act(action) {
  pending = pending.then(action).then(
    () => ($("trouble").hidden = true),
    (error) => {
      $("trouble").textContent = `Not saved: ${error.message}.`;
      $("trouble").hidden = false;
      scrollTo(0, 0);
    },
  );
}

function make(tag, ...children) {
  const node = document.createElement(tag);
  node.append(...children);
  return node;
}

function view(name) {
  for (const id of ["start", "work", "results"]) $(id).hidden = id !== name;
  $("who").hidden = name === "start";
  $(name).querySelector(name === "start" ? "input" : "h1").focus();
  scrollTo(0, 0);
}

const letterIndex = (letter) => letter.charCodeAt(0) - "A".charCodeAt(0);
const labelAt = (index) => labels.get(cases[index].variant.id);

function show(index) {
  position = Math.max(0, Math.min(cases.length - 1, index));
  const { item, variant, reply } = cases[position];
  const done = cases.filter((_, each) => labelAt(each)).length;
  const chosen = variant.options ? `. ${variant.options[letterIndex(variant.answer)]}` : "";
  const aliases = variant.aliases.length ? ` (also: ${variant.aliases.join("; ")})` : "";
  const texts = {
    position: `${position + 1} of ${cases.length}`,
    count: `${done} saved`,
    origin: [item.source, item.subject].filter(Boolean).join(" · "),
    question: item.question,
    format: variant.format.toUpperCase(),
    prompt: variant.prompt,
    answer: variant.answer + chosen + aliases,
    reply: reply || "(empty)",
  };
  for (const [id, text] of Object.entries(texts)) $(id).textContent = text;
  for (const id of ["question", "options", "prompt", "answer", "reply"]) $(id).lang = item.lang;
  $("options").replaceChildren(
    ...item.options.map((option, each) =>
      make("li", each === letterIndex(item.answer) ? make("b", option, " ✓") : option),
    ),
  );
  Object.assign($("progress"), { max: cases.length, value: done });
  $("replied").hidden = reply === null;
  $("note").value = labelAt(position)?.note ?? "";
  for (const button of $("verdicts").children) {
    button.setAttribute("aria-pressed", button.value === labelAt(position)?.verdict);
  }
  view("work");
}

async function load() {
  const progress = await call(`labels?${new URLSearchParams({ checker })}`);
  labels = new Map(Object.entries(progress.labels));
  if (!progress.results) return show(cases.findIndex((_, each) => !labelAt(each)));
  $("figures").replaceChildren(...progress.results.map((line) => make("li", line)));
  view("results");
}

async function save(verdict) {
  const label = { variant_id: cases[position].variant.id, checker, verdict, note: $("note").value };
  await call("labels", label);
  labels.set(label.variant_id, label);
}

async function judge(verdict) {
  if ($("work").hidden) return;
  await save(verdict);
  await forward();
}

async function forward() {
  if (position + 1 < cases.length) show(position + 1);
  else await load();
}

async function enter(name) {
  checker = name;
  sessionStorage.setItem("checker", name);
  $("checker").textContent = name;
  if (name) await load();
  else view("start");
}

$("start").addEventListener("submit", (event) => {
  event.preventDefault();
  act(() => enter($("name").value.trim()));
});
$("leave").addEventListener("click", () => act(() => enter("")));
$("review").addEventListener("click", () => act(() => show(0)));
$("back").addEventListener("click", () => act(() => show(position - 1)));
$("next").addEventListener("click", () => act(forward));
$("note").addEventListener("change", () => act(() => labelAt(position) && save(labelAt(position).verdict)));

document.addEventListener("keydown", (event) => {
  if ($("work").hidden || event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (event.target === $("note")) {
    if (event.key === "Enter" || event.key === "Escape") $("position").focus();
    return;
  }
  const verdict = !event.repeat && $("verdicts").children[event.key - 1];
  const button = verdict || { ArrowLeft: $("back"), ArrowRight: $("next") }[event.key];
  if (button) button.click();
  else if (event.key.toLowerCase() === "n") $("note").focus();
  else return;
  event.preventDefault();
});

act(async () => {
  const sample = await call("sample");
  cases = sample.cases;
  const task = TASKS[cases[0].reply === null ? "corpus" : "run"];
  $("title").textContent = sample.title;
  $("size").textContent = cases.length;
  $("ask").textContent = task.ask;
  for (const [index, [verdict, text]] of Object.entries(task.verdicts).entries()) {
    const button = Object.assign(make("button", make("kbd", index + 1), ` ${text}`), { value: verdict });
    button.addEventListener("click", () => act(() => judge(verdict)));
    $("verdicts").append(button);
  }
  await enter(sessionStorage.getItem("checker") ?? "");
});
