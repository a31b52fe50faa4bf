"""Items that are not plain multiple choice, and `--keep-all`."""

import re
from collections import Counter
from decimal import Decimal

import pytest

from formatmix.core.records import LETTERS, Item, Rejected
from formatmix.corpus.build import build
from formatmix.corpus.partial import partial_drafts
from formatmix.corpus.summary import without
from formatmix.corpus.wrong_options import WrongOptions, near_numbers
from formatmix.storage.manifests import Counts
from tests.corpus.sample_banks import capital, unfit, write_bank

FRAMED = capital(50, question="Its kings live in which northern town of Kiland?", subject="towns")


@pytest.fixture
def bank(tmp_path):
    rows = [capital(n, subject="towns") for n in (0, 1, 2, 2)] + [unfit(n) | {"subject": "lore"} for n in (3, 4)]
    return write_bank(tmp_path / "bank.jsonl", [*rows, FRAMED])


def item_of(question, options, **fields):
    return Item(**{"id": question, "answer": "A", **fields}, question=question, options=tuple(options.split("|")))


def test_the_summary_counts_every_item_once_by_subject(cli, bank, tmp_path):
    assert "no item in every format: lore" in cli("build", bank, "--out", tmp_path / "corpus").out
    coverage = build(bank, tmp_path / "corpus").manifest.summary.coverage
    assert coverage.subjects == {
        "lore": Counts(read=2, rejected=2),
        "towns": Counts(read=5, full=4, framed=1, duplicates=1),
    }
    assert sum(counts.read for counts in coverage.splits.values()) == coverage.total.read == 7
    limited = build(bank, tmp_path / "corpus", limit=1).manifest.summary.coverage.total
    assert (limited.full, limited.tried + limited.duplicates + limited.left_out_by_limit) == (1, 7)


def test_keep_all_adds_the_other_items_in_two_formats_and_changes_no_other(bank, tmp_path):
    plain, whole = build(bank, tmp_path / "plain"), build(bank, tmp_path / "whole", keep_all=True)
    partial = {item.id for item in whole.items() if item.formats == ("mcq", "tf")}
    assert [variant for variant in whole.variants() if variant.item_id not in partial] == list(plain.variants())
    shapes = Counter((each.format, each.origin.frame) for each in whole.variants() if each.item_id in partial)
    assert shapes == {("mcq", None): 6, ("tf", "options"): 6}
    assert whole.manifest.summary["partial"] == {"cannot be answered without its options": 2}
    assert whole.manifest.summary.coverage.total == Counts(read=7, full=4, framed=1, partial=2, duplicates=1)


def test_dropping_items_gives_the_counts_of_what_is_left(bank, tmp_path):
    corpus = build(bank, tmp_path / "corpus", keep_all=True, test_fraction=0)
    gone = [item for item in corpus.items() if item.formats or item.question == FRAMED["question"]]
    summary = without(corpus, [Rejected(**dict(item), stage="audit", reason="bad: x") for item in gone])
    assert summary.coverage.total == Counts(read=7, full=3, rejected=3, duplicates=1)
    assert (summary.kept["train"], summary.expanded, summary.rejected["audit"]) == (3, 3, {"bad": 3})
    assert not any("Only" in note for note in summary.notes)


def test_two_items_are_no_duplicates_for_sharing_all_of_the_above(tmp_path):
    rows = [
        {"question": "Which is true?", "options": [a, b, "All of the above"], "answer": "C"} for a, b in ("xy", "pq")
    ]
    assert len(list(build(write_bank(tmp_path / "bank.jsonl", rows), tmp_path / "corpus", keep_all=True).items())) == 2


@pytest.mark.parametrize(
    "options", ["red|blue|green|All of the above", "red|blue|A and B|green", "red|blue|green|pink"]
)
def test_a_statement_shows_its_options_and_names_one_by_its_letter(options):
    item = item_of("Which is NOT cold?", options, answer="C")
    for seed in range(6):
        statements = partial_drafts(item, seed)["tf"]
        assert {draft.answer for draft in statements} == {"true", "false"}
        for draft in statements:
            shown = dict(re.findall(r"(?m)^([A-D])\. (.*)$", draft.question))
            letter, claim = re.search(r"([A-D]) \((.*)\)\.$", draft.question).groups()
            assert sorted(shown.values()) == sorted(item.options) and shown[letter] == claim
            assert (claim == item.gold) == (draft.answer == "true")
            assert shown["D"] == item.options[3] or "pink" in options


def test_options_that_differ_only_in_case_all_stay():
    drafts = partial_drafts(item_of("Which is a carrier?", "AA|Aa|aa", answer="B"), 0)
    assert {(draft.options, draft.answer) for draft in drafts["mcq"]} == {(("AA", "Aa", "aa"), "B")}
    assert all(draft.question.endswith("B (Aa).") == (draft.answer == "true") for draft in drafts["tf"])


def test_no_right_option_of_several_is_ever_a_wrong_one():
    item = item_of("Which are prime?", "2|4|5|9", also_right=("C",))
    drafts = [partial_drafts(item, seed) for seed in range(8)]
    claims = {(draft.claim, draft.answer) for each in drafts for draft in each["tf"]}
    assert claims == {("2", "true"), ("5", "true"), ("4", "false"), ("9", "false")}
    for draft in (draft for each in drafts for draft in each["mcq"]):
        assert set(draft.options) - {"4", "9"} == {draft.options[LETTERS.index(draft.answer)]}


def test_a_true_or_false_item_is_judged_as_it_stands_without_any_flag(tmp_path):
    rows = [
        {"question": "Ice is heavier than water.", "options": ["True", "False"], "answer": "B"},
        {"question": "Is ice cold?", "options": ["True", "False"], "answer": "A"},
    ]
    variants = [
        each for each in build(write_bank(tmp_path / "b.jsonl", rows), tmp_path / "c").variants() if each.format == "tf"
    ]
    assert [(each.question.endswith("than water."), each.answer) for each in variants[:3]] == [(True, "false")] * 3
    assert {(each.question.split()[-1], each.answer) for each in variants[3:]} == {("yes.", "true"), ("no.", "false")}


@pytest.mark.parametrize(
    "answer", ["18", "1", "0", "-3", "300", "70,000", "1945", "2.50", "$12", "45%", "9 apples", "7天"]
)
def test_near_numbers_look_like_the_answer_and_do_not_single_it_out(answer):
    def value(text):
        return Decimal(re.sub(r"[^\d.-]", "", text))

    def look(text):
        return re.sub(r"-?[\d,]+", "#", text), len(text.partition(".")[2])

    ranks = set()
    for seed in range(40):
        wrong = near_numbers(answer, seed, "q")
        assert len({value(each) for each in (answer, *wrong)}) == 4
        assert {look(each) for each in wrong} == {look(answer)}
        assert value(answer) <= 0 or min(map(value, wrong)) > 0
        ranks.add(sum(value(each) < value(answer) for each in wrong))
    assert len(ranks) >= (3 if value(answer) not in (0, 1) else 1)


def test_wrong_options_are_other_answers_of_the_same_kind():
    people = [
        item_of(f"Who wrote book {n}?", name) for n, name in enumerate(("Ann Lee", "Bo Day", "Cy Orr", "Di Fox", "Lee"))
    ]
    cities = [item_of(f"Which city is on river {n}?", name) for n, name in enumerate(("Oslo", "Lima", "Rome", "Bern"))]
    neighbours = WrongOptions([*people, *cities], seed=0)
    assert set(neighbours.complete(people[0]).options) == {"Ann Lee", "Bo Day", "Cy Orr", "Di Fox"}
    assert set(neighbours.complete(cities[0]).options) == {"Oslo", "Lima", "Rome", "Bern"}
    assert neighbours.complete(item_of("Do you ship abroad?", "No")).options == ("No", "Yes")
    assert WrongOptions(people[:1], seed=0).complete(people[0]) is None


def test_a_bank_of_questions_and_answers_is_kept_whole(tmp_path):
    long = "Open the settings page, choose the tab called {}, and follow the steps that are shown there."
    rows = [
        {"question": "Tom has 3 bags of 6 apples. How many apples does he have?", "answer": "18"},
        {"question": "Sue had 8 pens and lost 4. How many are left?", "answer": "4"},
        *(
            {"question": f"How do I change my {what}?", "answer": long.format(tab)}
            for what, tab in (("name", "Me"), ("card", "Pay"))
        ),
    ]
    corpus = build(write_bank(tmp_path / "bank.jsonl", rows), tmp_path / "corpus")
    assert [item.formats for item in corpus.items()] == [None, ("mcq", "tf"), None, None]
    assert [item.gold for item in corpus.items()] == [row["answer"] for row in rows]
    assert "--judge" in " ".join(corpus.manifest.summary["notes"])
