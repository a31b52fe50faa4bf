"""Items that are asked in two formats only: as multiple choice, and as true or false with the options shown."""

from dataclasses import replace

from formatmix.core.records import LETTERS, PARAPHRASES, Item
from formatmix.corpus.rules import Drafts
from formatmix.formats import FORMATS, Draft, UnfitError, distractors
from formatmix.languages.wording import wording

TRUE_OR_FALSE = "a true/false item"
SEVERAL_ANSWERS = "has several right answers"


def why_partial(item: Item) -> str | None:
    """Why an item is of a kind that has no blank to fill and no open question. None for any other item."""
    if item.also_right:
        return SEVERAL_ANSWERS
    return TRUE_OR_FALSE if sorted(option.lower() for option in item.options) == ["false", "true"] else None


def partial_drafts(item: Item, seed: int) -> Drafts:
    """The `mcq` and `tf` drafts of any item that has a wrong option."""
    # `distractors` merges options that differ only in case or punctuation, so a higher count here shows such options.
    distinct_options = {option.strip(" .。") for option in item.options}
    if not item.also_right and len(distinct_options) > 1 + len(distractors(item)):
        return _look_alikes(item, seed)
    if not distractors(item):
        raise UnfitError("no option is wrong")
    if item.also_right:
        return _several_answers(item, seed)
    choices = tuple(replace(draft, question=item.question) for draft in FORMATS["mcq"].plan(item, seed))
    if why_partial(item) == TRUE_OR_FALSE:
        return {"mcq": choices, "tf": _true_or_false(item, seed)}
    claims = zip(FORMATS["tf"].plan(item, seed), choices, wording(item.lang).frames.proposals, strict=True)
    return {"mcq": choices, "tf": tuple(_proposed(item, draft, choice, words) for draft, choice, words in claims)}


def _proposed(item: Item, draft: Draft, choice: Draft, proposal: str) -> Draft:
    """The question, its options in the order of `choice`, and a sentence that proposes the draft's claim."""
    assert choice.options is not None and draft.claim is not None
    frames = wording(item.lang).frames
    lines = "".join(f"{letter}. {option}\n" for letter, option in zip(LETTERS, choice.options, strict=False))
    claim = frames.lettered.format(letter=LETTERS[choice.options.index(draft.claim)], option=draft.claim.rstrip(".。"))
    question = frames.quote.format(question=item.question) + lines + proposal.format(claim=claim)
    return replace(draft, question=question, frame="options")


def _look_alikes(item: Item, seed: int) -> Drafts:
    """Options that differ only in case or punctuation, as "Aa" and "AA" do, all stay, in the source's order."""
    options = (item.gold, *(option for option in item.options if option != item.gold))
    # The statements are planned on the options' numbers, which cannot be merged.
    numbered = item.model_copy(update={"options": tuple(map(str, range(len(options)))), "answer": "A", "aliases": None})
    choice = Draft(item.answer, item.question, item.options)
    statements = tuple(
        _proposed(item, replace(draft, claim=options[int(draft.claim or 0)]), choice, words)
        for draft, words in zip(FORMATS["tf"].plan(numbered, seed), wording(item.lang).frames.proposals, strict=True)
    )
    return {"mcq": (choice,) * PARAPHRASES, "tf": statements}


def _several_answers(item: Item, seed: int) -> Drafts:
    """The right options take turns. A choice shows one of them among the wrong ones, and a statement shows all."""
    frames, letters = wording(item.lang).frames, (item.answer, *(item.also_right or ()))
    source_order = Draft(item.answer, options=item.options)
    choices, statements = [], []
    for number in range(PARAPHRASES):
        turn = letters[number % len(letters)]
        hidden = {item.options[LETTERS.index(letter)] for letter in letters} - {item.options[LETTERS.index(turn)]}
        options = tuple(option for option in item.options if option not in hidden)
        answer = LETTERS[options.index(item.options[LETTERS.index(turn)])]
        single = item.model_copy(update={"options": options, "answer": answer, "also_right": None})
        choice = FORMATS["mcq"].plan(single, seed)[number]
        choices.append(replace(choice, question=f"{item.question}\n{frames.one_shown}"))
        statement = FORMATS["tf"].plan(single, seed)[number]
        statements.append(_proposed(item, statement, source_order, frames.one_of_several[number]))
    return {"mcq": tuple(choices), "tf": tuple(statements)}


def _true_or_false(item: Item, seed: int) -> tuple[Draft, ...]:
    """A statement is judged as it stands. A question is quoted, with "yes" or "no" proposed."""
    frames, truth = wording(item.lang).frames, item.gold.lower()
    if not item.question.rstrip().endswith(("?", "？")):
        return tuple(Draft(truth, lead + item.question) for lead in frames.leads)
    quote = frames.quote.format(question=item.question)
    return tuple(
        replace(draft, question=quote + words.format(claim=frames.yes_no[str(draft.claim).lower()]), frame="options")
        for draft, words in zip(FORMATS["tf"].plan(item, seed), frames.proposals, strict=True)
    )
