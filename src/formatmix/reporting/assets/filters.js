// Which items a search or a filter keeps.

const asItem = ([id, question, gold, subject, source, lang, marks, causeBits, scored, framed, pack, place]) => {
  return { id, question, gold, subject, source, lang, marks, causeBits, scored, framed, pack, place };
};
const items = entries.map(asItem);
const itemsLeftOut = leftOut.items.map(asItem);
const folded = (text) => text.normalize("NFKC").toLowerCase().replaceAll(/\s+/g, " ");
const searchable = (item) => (item.words ??= [item.id, item.question, item.gold, item.subject, item.source].map(folded).join("\n"));

let promptsLoading;
/** Add each item's options and prompts to its searchable text. They are packed, so the first search unpacks them. */
function loadPrompts() {
  promptsLoading ??= (async () => {
    const packs = new Map();
    for (const item of items) packs.set(item.pack, [...(packs.get(item.pack) ?? []), item]);
    for (const [pack, packed] of packs) {
      const details = await unpack(pack);
      for (const item of packed) {
        const { options, prompts } = details[item.place];
        const texts = new Set([...options, ...prompts.flat().map((cell) => cell?.[0] ?? "")]);
        item.words = [searchable(item), ...[...texts].map(folded)].join("\n");
      }
    }
  })();
  return promptsLoading;
}

/** The items that hold every word, and every phrase in quotes. */
function search(among, text) {
  const terms = [...folded(text).matchAll(/["“”]([^"“”]*)["“”]?|[^ "“”]+/g)].map(([word, phrase]) => phrase ?? word);
  return among.filter((item) => terms.every((term) => searchable(item).includes(term)));
}

// A state is "0" for failed, "1" for solved, "2" for left open, and "3" for a format that the item does not have.
const hasEveryFormat = (marks) => !marks.includes("3");
const countOf = (state, marks) => statesOf(marks).split(state).length - 1;
const solvedCount = (marks) => countOf("1", marks);
const settled = (...marks) => marks.every((each) => !countOf("2", each));
const solvesAll = (marks) => settled(marks) && !countOf("0", marks);
/** Whether this format is the only one of the item's own that is in this state. */
const isOnly = (format, state) => (marks) => settled(marks) && marks[format] === state && countOf(state, marks) === 1;
const isTuned = (run, against) => bases[run].includes(against);
const hasOutcome = (...wanted) => {
  const letters = wanted.map((outcome) => String.fromCharCode("a".charCodeAt(0) + outcomes.indexOf(outcome)));
  const pattern = new RegExp(`[${letters.join("")}]`, "i");
  return (marks) => pattern.test(marks);
};

// A test gets the marks of the chosen run and of the run that it is set against, the item, and the chosen run's place.
// A filter with `tunedLabel` takes that label where the chosen run was tuned from the other.
const filters = [
  { label: "All items", test: () => true, shortcut: true },
  { label: "Solved in every format", test: solvesAll },
  { label: "Solved in no format", test: (now) => !/[12]/.test(now) },
  ...(formats.length < 2 ? [] : [
    { label: "Solved in some formats only", test: (now) => /1.*0|0.*1/.test(now), shortcut: true },
    ...formats.map(({ short }, at) => ({ label: `Solved as ${short} only`, test: isOnly(at, "1"), shortcut: !at })),
    ...formats.map(({ short }, at) => ({ label: `Failed as ${short} only`, test: isOnly(at, "0") })),
  ]),
  ...(runs.length < 2 ? [] : [
    {
      id: "fixed-by-training",
      label: "Consistent only in this run",
      tunedLabel: "Fixed by training",
      meaning: (now, before) => `solved in every format by ${now}, but not by ${before}`,
      test: (now, before) => solvesAll(now) && before.includes("0"),
      shortcut: true,
    },
    {
      id: "broken-by-training",
      label: "Consistent only in the other run",
      tunedLabel: "Broken by training",
      meaning: (now, before) => `solved in every format by ${before}, but not by ${now}`,
      test: (now, before) => solvesAll(before) && now.includes("0"),
      shortcut: true,
    },
    {
      id: "gained-formats",
      label: "More formats than the other run",
      tunedLabel: "Gained formats",
      meaning: (now, before) => `solved in more formats by ${now} than by ${before}`,
      test: (now, before) => settled(now, before) && solvedCount(now) > solvedCount(before),
    },
    {
      id: "lost-formats",
      label: "Fewer formats than the other run",
      tunedLabel: "Lost formats",
      meaning: (now, before) => `solved in fewer formats by ${now} than by ${before}`,
      test: (now, before) => settled(now, before) && solvedCount(now) < solvedCount(before),
    },
  ]),
  ...causes
    .map(([cause, title], bit) => ({
      id: `cause-${cause}`,
      label: `Cause: ${title}`,
      meaning: (now) => `behind the finding “${title}” for ${now}`,
      test: (now, before, item, run) => item.causeBits[run] & (1 << bit),
    }))
    // A sample of the items may miss a cause that the page still links to.
    .filter((filter, bit) => leftOut.count || items.some((item) => item.causeBits.some((bits) => bits & (1 << bit)))),
  ...(items.every((item) => item.scored) ? [] : [{ label: "Counted in the scores", test: (now, before, item) => item.scored }]),
  ...(items.every((item) => hasEveryFormat(item.marks[0])) ? [] : [{ label: "Asked in some formats only", test: (now) => !hasEveryFormat(now) }]),
  ...(items.some((item) => item.framed) ? [{ id: "quoted-in-a-frame", label: "Quoted in a template", test: (now, before, item) => item.framed }] : []),
  { label: "A reply has no answer", test: hasOutcome("no_answer") },
  { label: "A reply was cut off", test: hasOutcome("truncated") },
  { id: "a-grade-is-unsure", label: "A grade is uncertain", test: isUncertain },
  { label: "A request failed", test: hasOutcome("error") },
];
