// One item across its formats and runs. Everything is built from nodes, so no text is ever read as markup.

const { runs, formats, paraphrases, outcomes, causes, bases, items: entries, leftOut } = JSON.parse($("index").textContent);

const OUTCOME = {
  correct: ["✓", "correct"],
  incorrect: ["✗", "incorrect"],
  no_answer: ["∅", "no answer"],
  truncated: ["»", "cut off"],
  error: ["!", "request failed"],
  skipped: ["·", "not asked"],
};
// By the digit that a run's marks give each format.
const STATE = ["not solved", "solved", "left open by a failure", "not asked"];

/** A run's marks are a digit for each format, then a letter for each reply: its outcome, in capitals if uncertain. */
const statesOf = (marks) => marks.slice(0, formats.length);
const outcomeOf = (letter) => outcomes[letter.toLowerCase().charCodeAt(0) - "a".charCodeAt(0)] ?? "skipped";
const isUncertain = (letter) => letter !== letter.toLowerCase();
const repliesPerFormat = (marks) => marks.length / formats.length - 1;
const samplesOf = (marks) => [...Array(repliesPerFormat(marks) / paraphrases).keys()];
const cellOf = (marks, format, sample, paraphrase) => format * repliesPerFormat(marks) + sample * paraphrases + paraphrase;
const lettersOf = (marks, format, sample) => [...marks.substr(formats.length + cellOf(marks, format, sample, 0), paraphrases)];
const formatsOf = (item) => [...formats.keys()].filter((format) => item.marks[0][format] !== "3");

function make(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function sign(outcome) {
  const [symbol, word] = OUTCOME[outcome];
  return make("span", { className: `sign ${outcome}`, title: word, role: "img", ariaLabel: word }, symbol);
}

/** The options, prompts and replies of the items in one pack. */
async function unpack(pack) {
  const bytes = Uint8Array.from(atob($(`pack-${pack}`).textContent), (byte) => byte.charCodeAt(0));
  const text = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(text).json();
}

function overview(item, blocks) {
  const own = formatsOf(item);
  const heads = own.map((format, at) => {
    const { short, title } = formats[format];
    const onclick = () => blocks[at].focus();
    return make("th", { scope: "col" }, make("button", { className: "quiet", title, onclick }, short));
  });
  const rows = item.marks.map((marks, run) => {
    const cells = own.map((format) => {
      const signs = samplesOf(marks).map((sample) => make("div", {}, ...lettersOf(marks, format, sample).map(outcomeOf).map(sign)));
      return make("td", { className: `state-${marks[format]}`, title: STATE[marks[format]] }, ...signs);
    });
    const solved = `${statesOf(marks).split("1").length - 1}/${own.length}`;
    return make("tr", {}, make("th", { scope: "row" }, runs[run]), ...cells, make("td", {}, solved));
  });
  const header = make("tr", {}, make("td"), ...heads, make("td"));
  const letters = (marks) => own.flatMap((format) => samplesOf(marks).flatMap((sample) => lettersOf(marks, format, sample)));
  const used = new Set(item.marks.flatMap(letters).map(outcomeOf));
  const key = Object.keys(OUTCOME).filter((outcome) => used.has(outcome));
  return make(
    "div",
    { className: "overview" },
    make("table", {}, make("thead", {}, header), make("tbody", {}, ...rows)),
    make("p", { className: "key" }, key.map((outcome) => OUTCOME[outcome].join("\u00a0")).join(" · "), " · boxed: solved"),
  );
}

/** `prompt` is given where this run was asked in other words than the first. */
function replyRow(item, name, letter, reply, prompt) {
  const outcome = outcomeOf(letter);
  const [text, reason, grader] = reply ?? [];
  const why = [OUTCOME[outcome][1] + (isUncertain(letter) ? ", uncertain" : ""), reason, grader && `by ${grader}`];
  return make(
    "li",
    {},
    make("span", { className: "run" }, name),
    sign(outcome),
    make(
      "div",
      { className: "graded" },
      prompt ? make("div", { className: "verbatim prompt", lang: item.lang }, prompt) : "",
      make("div", { className: "verbatim reply", lang: item.lang }, text ?? ""),
      make("div", { className: "why" }, why.filter(Boolean).join(" · ")),
    ),
  );
}

function formatBlock(item, detail, format, shownRuns) {
  const asked = Array.from({ length: paraphrases }, (_, paraphrase) => {
    const cell = format * paraphrases + paraphrase;
    const [prompt, answer] = detail.prompts[0][cell] ?? ["", ""];
    const replies = shownRuns.flatMap((run) =>
      samplesOf(item.marks[run]).map((sample, _, samples) => {
        const at = cellOf(item.marks[run], format, sample, paraphrase);
        const name = samples.length > 1 ? `${runs[run]} #${sample + 1}` : runs[run];
        const reworded = run && !sample && detail.prompts[run][cell]?.[0];
        return replyRow(item, name, item.marks[run][formats.length + at], detail.replies[run][at], reworded);
      }),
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
  const cells = [...detail.prompts, ...shownRuns.map((run) => detail.replies[run])].flat();
  return shownRuns.length <= 3 && cells.every((cell) => !cell || cell[0].length <= 320);
}

async function itemView(item, shownRuns) {
  const detail = (await unpack(item.pack))[item.place];
  const gold = detail.gold.map((letter) => letter.charCodeAt(0) - "A".charCodeAt(0));
  const options = detail.options.map((text, at) => make("li", {}, gold.includes(at) ? make("b", {}, text, " ✓") : text));
  const blocks = formatsOf(item).map((format) => formatBlock(item, detail, format, shownRuns));
  return [
    make("p", { className: "eyebrow" }, [item.source, item.subject, item.id, item.framed && "quoted in a template"].filter(Boolean).join(" · ")),
    make("h3", { className: "verbatim", lang: item.lang }, item.question),
    make("div", { className: "summary" }, make("ol", { type: "A", lang: item.lang }, ...options), overview(item, blocks)),
    make("div", { className: isBrief(detail, shownRuns) ? "formats abreast" : "formats" }, ...blocks),
  ];
}
