// One item across its formats and runs. Everything is built from nodes, so no text is ever read as markup.

const { runs, formats, paraphrases, outcomes, items: entries } = JSON.parse($("index").textContent);

const OUTCOME = {
  correct: ["✓", "correct"],
  incorrect: ["✗", "incorrect"],
  no_answer: ["∅", "no answer"],
  truncated: ["»", "cut off"],
  error: ["!", "request failed"],
  skipped: ["·", "not asked"],
};
// By the digit that a run's marks give each format.
const STATE = ["not solved", "solved", "left open by a failure"];

/** A run's marks are a digit for each format, then a letter for each reply: its outcome, in capitals if unsure. */
const statesOf = (marks) => marks.slice(0, formats.length);
const outcomeOf = (letter) => outcomes[letter.toLowerCase().charCodeAt(0) - "a".charCodeAt(0)] ?? "skipped";
const isUnsure = (letter) => letter !== letter.toLowerCase();
const lettersOf = (marks, format) => [...marks.substr(formats.length + format * paraphrases, paraphrases)];

function make(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function sign(outcome) {
  const [symbol, word] = OUTCOME[outcome];
  return make("span", { className: `sign ${outcome}`, title: word, role: "img", ariaLabel: word }, symbol);
}

async function unpack(item) {
  const bytes = Uint8Array.from(atob($(`pack-${item.pack}`).textContent), (byte) => byte.charCodeAt(0));
  const text = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return (await new Response(text).json())[item.place];
}

function overview(item, blocks) {
  const heads = formats.map(({ short, title }, format) => {
    const onclick = () => blocks[format].focus();
    return make("th", { scope: "col" }, make("button", { className: "quiet", title, onclick }, short));
  });
  const rows = item.marks.map((marks, run) => {
    const cells = formats.map((_, format) => {
      const signs = lettersOf(marks, format).map((letter) => sign(outcomeOf(letter)));
      return make("td", { className: `state-${marks[format]}`, title: STATE[marks[format]] }, ...signs);
    });
    const solved = `${statesOf(marks).split("1").length - 1}/${formats.length}`;
    return make("tr", {}, make("th", { scope: "row" }, runs[run]), ...cells, make("td", {}, solved));
  });
  const header = make("tr", {}, make("td"), ...heads, make("td"));
  const used = new Set(item.marks.flatMap((marks) => [...marks.slice(formats.length)].map(outcomeOf)));
  const key = Object.keys(OUTCOME).filter((outcome) => used.has(outcome));
  return make(
    "div",
    { className: "overview" },
    make("table", {}, make("thead", {}, header), make("tbody", {}, ...rows)),
    make("p", { className: "key" }, key.map((outcome) => OUTCOME[outcome].join("\u00a0")).join(" · "), " · boxed: solved"),
  );
}

function replyRow(item, run, letter, reply) {
  const outcome = outcomeOf(letter);
  const [text, reason, grader] = reply ?? [];
  const why = [OUTCOME[outcome][1] + (isUnsure(letter) ? ", unsure" : ""), reason, grader && `by ${grader}`];
  return make(
    "li",
    {},
    make("span", { className: "run" }, runs[run]),
    sign(outcome),
    make(
      "div",
      { className: "graded" },
      make("div", { className: "verbatim reply", lang: item.lang }, text ?? ""),
      make("div", { className: "why" }, why.filter(Boolean).join(" · ")),
    ),
  );
}

function formatBlock(item, detail, format, shownRuns) {
  const asked = Array.from({ length: paraphrases }, (_, paraphrase) => {
    const cell = format * paraphrases + paraphrase;
    const [prompt, answer] = detail.prompts[cell] ?? ["", ""];
    const replies = shownRuns.map((run) =>
      replyRow(item, run, lettersOf(item.marks[run], format)[paraphrase], detail.replies[run][cell]),
    );
    return make(
      "div",
      { className: "asked" },
      make(
        "div",
        {},
        make("div", { className: "verbatim prompt", lang: item.lang }, prompt),
        make("div", { className: "expected" }, "Expected: ", make("b", { lang: item.lang }, answer)),
      ),
      make("ul", {}, ...replies),
    );
  });
  return make("section", { tabIndex: -1 }, make("h4", {}, formats[format].title), ...asked);
}

/** Whether the texts are short enough for the formats to stand side by side. */
function isBrief(detail, shownRuns) {
  const cells = [detail.prompts, ...shownRuns.map((run) => detail.replies[run])].flat();
  return shownRuns.length <= 3 && cells.every((cell) => !cell || cell[0].length <= 320);
}

async function itemView(item, shownRuns) {
  const detail = await unpack(item);
  const gold = detail.answer.charCodeAt(0) - "A".charCodeAt(0);
  const options = detail.options.map((text, at) => make("li", {}, at === gold ? make("b", {}, text, " ✓") : text));
  const blocks = formats.map((_, format) => formatBlock(item, detail, format, shownRuns));
  return [
    make("p", { className: "eyebrow" }, [item.source, item.subject, item.id].filter(Boolean).join(" · ")),
    make("h3", { className: "verbatim", lang: item.lang }, item.question),
    make("div", { className: "summary" }, make("ol", { type: "A", lang: item.lang }, ...options), overview(item, blocks)),
    make("div", { className: isBrief(detail, shownRuns) ? "formats abreast" : "formats" }, ...blocks),
  ];
}
