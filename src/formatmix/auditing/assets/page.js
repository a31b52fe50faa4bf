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

const RETRY_MS = 1000;
const SERVER_LOST = "the server does not answer. Start the same command again, and this page carries on";

let sample = { edition: "" };
let cases = [];
let labels = new Map();
let checker = "";
let position = 0;
// Actions wait for the save before them.
let pending = Promise.resolve();
// From a verdict until the next case is on the screen, a key would judge a case that nobody has seen.
let saving = false;
let failure = "";
let retry;

function request(path, body) {
  const headers = { "Content-Type": "application/json", "Audit-Edition": sample.edition };
  return fetch(path, { method: body ? "POST" : "GET", headers, body: JSON.stringify(body) });
}

async function call(path, body) {
  const response = await request(path, body).catch(() => {
    awaitServer();
    throw new Error(SERVER_LOST);
  });
  const answer = await response.json();
  if (response.status === 409) {
    sessionStorage.setItem("replaced", "yes");
    location.reload();
  }
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

/** Once the server is back, send what waited and take the notice down. */
function awaitServer() {
  clearTimeout(retry);
  const revive = () => act(() => call("checkers").then(sendDrafts));
  retry = setTimeout(() => request("checkers").then(revive, awaitServer), RETRY_MS);
}

function tell(message) {
  Object.assign($("trouble"), { textContent: message, hidden: !message });
  if (message) scrollTo(0, 0);
}

function act(action) {
  const warn = (reason) => tell(reason && `Not saved: ${reason}.`);
  // Moving between cases needs no server, so its success does not show that earlier work was saved.
  pending = pending.then(action).then(() => warn(hasDrafts() ? failure : ""), (error) => warn((failure = error.message)));
}

function make(tag, ...children) {
  const node = document.createElement(tag);
  node.append(...children);
  return node;
}

function quietButton(text, action) {
  return Object.assign(make("button", text), { type: "button", className: "quiet", onclick: () => act(action) });
}

function view(name) {
  for (const id of ["start", "work", "results"]) $(id).hidden = id !== name;
  $("who").hidden = name === "start";
  $("to-figures").hidden = name !== "work" || nextOpen(0) !== undefined;
  $(name).querySelector(name === "start" ? "input" : "h1").focus();
  scrollTo(0, 0);
}

const letterIndex = (letter) => letter.charCodeAt(0) - "A".charCodeAt(0);
const idAt = (index) => cases[index].variant.id;
const verdictAt = (index) => labels.get(idAt(index))?.verdict;
// A note or a verdict waits in the browser's storage until the server has it. A verdict is about this edition's reply.
const draftKey = (field, id) =>
  JSON.stringify([field === "note" ? sample.audit : sample.edition, checker.toLowerCase(), id]);
const draftOf = (field, id) => localStorage.getItem(draftKey(field, id));
const hasDrafts = () => cases.some(({ variant }) => (draftOf("note", variant.id) ?? draftOf("verdict", variant.id)) !== null);

/** The first case without a verdict from `start` on, going round to the beginning. */
function nextOpen(start) {
  return cases.map((_, step) => (start + step) % cases.length).find((index) => !verdictAt(index));
}

const countDone = () => cases.filter((_, each) => verdictAt(each)).length;

function markVerdict() {
  const verdict = draftOf("verdict", idAt(position)) ?? verdictAt(position);
  for (const button of $("verdicts").children) button.ariaPressed = button.value === verdict;
  $("count").textContent = saving ? "Saving…" : `${countDone()} saved`;
  $("verdicts").ariaBusy = saving;
  Object.assign($("progress"), { max: cases.length, value: countDone() });
}

function show(index) {
  position = Math.max(0, Math.min(cases.length - 1, index));
  const { item, variant, reply } = cases[position];
  const chosen = variant.options ? `. ${variant.options[letterIndex(variant.answer)]}` : "";
  const aliases = variant.aliases.length ? ` (also: ${variant.aliases.join("; ")})` : "";
  const texts = {
    position: `${position + 1} of ${cases.length}`,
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
  $("replied").hidden = reply === null;
  $("note").value = draftOf("note", variant.id) ?? labels.get(variant.id)?.note ?? "";
  markVerdict();
  view("work");
  $("reply").scrollTop = 0;
}

/** Send only what changed, so that a stale tab cannot undo a later verdict or note. */
async function sendDrafts() {
  for (const { variant } of cases) {
    for (const field of ["note", "verdict"]) {
      const key = draftKey(field, variant.id);
      const value = localStorage.getItem(key);
      if (value === null) continue;
      const label = await call("labels", { variant_id: variant.id, checker, [field]: value });
      if (localStorage.getItem(key) === value) localStorage.removeItem(key);
      labels.set(variant.id, label);
      followRenaming(label.checker);
    }
  }
  failure = "";
  markVerdict();
}

/** Show the name under which the server keeps this checker's labels. */
function followRenaming(name) {
  if (name !== checker.toLowerCase() && !hasDrafts()) setChecker(name);
}

function setChecker(name) {
  checker = name;
  sessionStorage.setItem("checker", name);
  $("checker").textContent = name;
}

/** A case on the finish screen, under a link that opens it. */
function listing([id, text]) {
  const index = cases.findIndex(({ variant }) => variant.id === id);
  const link = Object.assign(make("a", `Open case ${index + 1}`), { href: "#" });
  link.addEventListener("click", (event) => {
    event.preventDefault();
    act(() => show(index));
  });
  return Object.assign(make("p", link, "\n", text), { className: "verbatim" });
}

/** Go to the first case without a verdict, or to the figures. */
async function load() {
  await sendDrafts();
  const progress = await call(`labels?${new URLSearchParams({ checker })}`);
  labels = new Map(Object.entries(progress.labels));
  followRenaming(progress.checker);
  if (!progress.results) return show(nextOpen(0));
  $("figures").replaceChildren(...progress.results.map((line) => make("li", line)));
  $("listings").replaceChildren(
    ...Object.entries(progress.listings).flatMap(([heading, texts]) => [
      make("h2", heading),
      ...Object.entries(texts).map(listing),
    ]),
  );
  view("results");
}

function judge(verdict) {
  if (saving) return;
  saving = true;
  markVerdict();
  // The verdict is for the case on the screen, whatever move is still waiting its turn.
  const id = idAt(position);
  const reviewing = nextOpen(0) === undefined;
  localStorage.setItem(draftKey("verdict", id), verdict);
  act(async () => {
    try {
      await sendDrafts();
      // Someone who has begun a note stays with it: on the next case its digits would be verdicts.
      if (document.activeElement === $("note") || idAt(position) !== id) return;
      const next = nextOpen(position);
      if (next !== undefined) show(next);
      else await (reviewing ? forward() : load());
    } finally {
      saving = false;
      markVerdict();
    }
  });
}

async function forward() {
  if (position + 1 < cases.length) show(position + 1);
  else await load();
}

async function changeChecker(name, to) {
  await call("checkers", { checker: name, to });
  await enter("");
}

function checkerRow([name, count]) {
  const rename = quietButton("Rename", () => {
    const to = prompt(`A new name for ${name}. Another checker's name joins their labels.`, name);
    return to?.trim() && changeChecker(name, to);
  });
  const remove = quietButton("Remove", () => confirm(`Take the labels of ${name} out of the audit?`) && changeChecker(name, null));
  return make("tr", make("td", name), make("td", `${count} of ${cases.length}`), make("td", rename, remove));
}

async function enter(name) {
  setChecker(name);
  if (name) return load();
  $("name").value = "";
  view("start");
  const rows = Object.entries(await call("checkers")).map(checkerRow);
  $("checkers").tBodies[0].replaceChildren(...rows);
  $("checkers").hidden = !rows.length;
}

$("start").addEventListener("submit", (event) => {
  event.preventDefault();
  const name = $("name").value.trim();
  act(() => call("start", { checker: name }).then(() => enter(name)));
});
$("leave").addEventListener("click", () => act(() => enter("")));
$("review").addEventListener("click", () => act(() => show(0)));
$("to-figures").addEventListener("click", () => act(load));
$("back").addEventListener("click", () => saving || act(() => show(position - 1)));
$("next").addEventListener("click", () => saving || act(forward));
$("note").addEventListener("input", () => localStorage.setItem(draftKey("note", idAt(position)), $("note").value));
$("note").addEventListener("change", () => act(sendDrafts));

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
  sample = await call("sample");
  cases = sample.cases;
  const task = TASKS[cases[0].reply === null ? "corpus" : "run"];
  $("title").textContent = sample.title;
  $("size").textContent = cases.length;
  $("ask").textContent = task.ask;
  for (const [index, [verdict, text]] of Object.entries(task.verdicts).entries()) {
    const button = Object.assign(make("button", make("kbd", index + 1), ` ${text}`), { value: verdict });
    // The second click of a double click would judge a case that nobody has seen.
    button.addEventListener("click", (event) => event.detail < 2 && judge(verdict));
    $("verdicts").append(button);
  }
  await enter(sessionStorage.getItem("checker") ?? "");
});
if (sessionStorage.getItem("replaced")) {
  sessionStorage.removeItem("replaced");
  pending.then(() => tell("Not saved: this address now serves another audit or sample, so the page has reloaded."));
}
