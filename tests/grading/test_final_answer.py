"""Model-written replies whose final answer stands beside working, tags, courtesies or suppositions."""

import pytest

from formatmix.grading.files import grade
from formatmix.grading.rules import grade_by_rules
from formatmix.grading.task import Task

PLANET = Task("mcq", "Which planet is the largest?", "B", ("Mars", "Jupiter", "Venus", "Saturn"))
RIVER = Task("mcq", "中国最长的河流是哪一条？", "D", ("黄河", "珠江", "淮河", "长江"))
OWLS = Task("tf", "Owls are mammals.", "false")
PERU = Task("open", "What is the capital of Peru?", "Lima", distractors=("Cusco", "Quito"))
TEA = Task("fib", "龙井茶的产地是____。", "杭州")
PENS = Task("open", "Noor buys 5 packs of 6 pens and loses 2. How many pens does she have?", "28")
BOXES = Task("open", "There are 4 shelves and 16 boxes. How many boxes go on each shelf?", "4")
LINE = Task("open", "Give an equation of the line.", "3x + y = 6")

# Each task with replies that earn credit, and replies that do not.
KINDS = {
    "a tag after the answer": [
        (PLANET, ["Answer: B<stop>", "B <EOS>", "<result>B</result>", "Huge.</p>\nB</output>", "Answer: <Jupiter>"],
         ["B is big.<sep>\nAnswer: D<sep>", "Answer: B, D <done>"]),
        (RIVER, ["【分析】黄河排第二。<eoe>【答案】D<eoa>"], ["选D似乎可以。<eoe>\n【答案】A <eoa>"]),
        (OWLS, ["False<end>", "<False>", "The answer is <False>"], ["True <eos>"])],
    "four hashes": [
        (PENS, ["30 - 2 = 28\n#### 28", "She has 30, then fewer. #### 28", "####28", "#### 28\nCheck: 28 + 2 = 30",
                "#### 1. Count\n5 * 6 = 30\n#### 2. Subtract\n30 - 2 = 28"],
         ["She has 28 and finds more.\n#### 30", "5 * 6 - 2 = 28\n#### 2", "#### 30\n\nThat is 28 + 2."]),
        (PLANET, ["Saturn is second.\n#### B"], ["Jupiter is big.\n#### D"]),
        (PERU, ["Cusco was the Inca one.\n#### Lima"], [])],
    "the label A": [
        (PLANET, ["A: B", "A: (B)", "A: Jupiter", "A: B. Jupiter"], ["A: Mars", "A: it is red", "A: Mars\nB: Jupiter"]),
        (OWLS, ["A: False"], ["A: True"]),
        (PENS, ["5 * 6 = <<5*6=30>>30\nA: 28"], ["30 - 2 = <<30-2=28>>28\n28 / 4 = <<28/4=7>>7\nA: 7"])],
    "a labelled answer after the working": [
        (PERU, ["Cusco is older and Quito is higher.\nFinal answer: Lima", "Hmm, Cusco.\n\n**Answer**\nLima"],
         ["Lima is on the coast.\nFinal answer: Arequipa", "Answer: Lima\nOops, I meant Cusco."]),
        (TEA, ["苏州出碧螺春。\n最终答案：杭州"], ["杭州有西湖。\n最终答案：苏州"]),
        (Task("open", "How long and how far?", "7 s and 70 m"), ["\\boxed{7 s}.\nThen \\boxed{70 m}."], [])],
    "working without a marker": [
        (PENS, ["5 × 6 = 30 pens.\nShe loses 2, so 30 - 2 = 28 pens are left.", "28\n\nFirst, 5 × 6 = 30.",
                "5 × 6 = 30, and 30 - 2 = 28. To check, 28 + 2 = 30.", "5 × 6 = 30. Losing two leaves 28.",
                "The answer is 28. She began with 5 × 6 = 30.", "先算5×6=30，再算30-2=28。验算：28+2=30。",
                "She has 28 pens.\n30 - 2 = 28, where 5 × 6 = 30.", "She has 28 pens, since 5 × 6 = 30.",
                "Five sixes are 30. Two fewer is 28.", "Noor has 28 pens. She started with 30."],
         ["She has 28 pens. She loses 2, so 28 - 2 = 26.", "5 × 6 - 2 = 28, so each pack has 28 / 4 = 7.",
          "30 - 2 = 28. Then 28 - 23 = 5.", "Bought: 28\nLost: 2\nLeft: 26"]),
        (BOXES, ["16 / 4 = 4 boxes"], ["It has 4 shelves. 16 - 4 = 12.", "16 × 2 = 32 boxes on the 4 shelves."])],
    "a supposition after the answer": [
        (PLANET, ["B\n\nIf you meant the hottest, the answer is C.", "Answer: B. Were rings the test, the answer is D.",
                  "B. A careless reader could conclude that the answer is D.",
                  "The answer is B, but had it asked for rings the answer would be D.",
                  "Let me see. If we go by mass, the answer is B."],
         ["D\n\nHad it asked about moons, the answer is B."]),
        (RIVER, ["答案：D。假如问的是含沙量，答案是A。"],
         ["答案：A。要是问流量，答案是D。"]),
        (OWLS, ["False. If it said birds, the statement is true."], []),
        (PENS, ["The answer is 28. If she had lost none, the answer is 30."], [])],
    "a table of options": [
        (PLANET, ["| Option | km | Top |\n|--|--|--|\n| A | 3,390 | ✗ |\n| B | 69,911 | ✓ |",
                  "| A | Mars | No |\n| B | Jupiter | Yes |", "A. Mars ❌\nB. Jupiter ✅\nC. Venus ❌"],
         ["| A | ✅ |\n| B | ❌ |", "| A | ❌ |\n| B | ❌ |\n| C | ❌ |", "| A | ✅ |\n| B | ✅ |"])],
    "every option rejected": [
        (PLANET, ["None of the options is exact, but the best answer is B."],
         ["None of the above. B comes near, as planets go.", "It is not among the options, though B is large."])],
    "a soft correction": [(PLANET, ["It should be D... no. It turns out to be B."], ["Maybe B... no."])],
    "an equation": [
        (LINE, ["y = 6 - 3x", "6x + 2y - 12 = 0", "The line is y = -3x + 6."],
         ["3x + y = 7", "3x - y = 6", "Not y = 6 - 3x."]),
        (Task("open", "Give the function.", "y = x^2 - 1"), ["y + 1 = x^2", "f(x) = (x-1)(x+1)"], ["y = x^2"])],
}  # fmt: skip


@pytest.mark.parametrize("kind", KINDS)
def test_only_the_final_answer_counts(kind):
    wrongly_graded = [
        (reply, grade.reason)
        for task, right, wrong in KINDS[kind]
        for reply in right + wrong
        if ((grade := grade_by_rules(task, reply)).outcome == "correct") != (reply in right)
    ]
    assert wrongly_graded == []


@pytest.mark.parametrize(
    "courteous",
    [
        "{} Hope this helps.",
        "{}\n\nI hope that answers your question! 😊",
        "{} Let me know if you need anything else.",
        "{}\nIf you have any other questions, feel free to ask!",
        "{} Would you like me to explain?",
        "Great question! {}",
        "{}希望对你有帮助！",
        "{}如果还有其他问题，请随时告诉我。",
    ],
)
def test_a_courtesy_changes_no_grade(courteous):
    replies = {
        PLANET: ["B.", "The answer is D.", "I don't know."],
        OWLS: ["False.", "Yes."],
        PERU: ["Lima.", "Cusco.", "The capital is Lima.", "Arequipa."],
        PENS: ["28.", "90.", "30 - 2 = 28."],
        TEA: ["杭州。", "苏州。"],
    }
    for task in replies:
        for reply in replies[task]:
            assert grade_by_rules(task, courteous.format(reply)) == grade_by_rules(task, reply), reply


def test_an_answer_may_look_like_a_courtesy():
    assert grade_by_rules(Task("open", "Which song was it?", "Thank You"), "Easy. Thank You.").outcome == "correct"
    assert grade_by_rules(PERU, "Great question, it is Lima.").outcome == "correct"


def test_a_marked_answer_is_certain_whatever_the_working_holds():
    right, wrong = (grade_by_rules(PENS, f"Not 12 but 5 * 6 = 30, or maybe 28.\n#### {end}") for end in (28, 90))
    assert (right.outcome, right.sure, wrong.outcome, wrong.sure) == ("correct", True, "incorrect", True)


def test_a_reply_with_two_answers_and_no_correction_is_uncertain():
    assert not grade_by_rules(PLANET, "Answer: B\n\nFor the hottest planet the answer is C.").sure
    assert not grade_by_rules(PENS, "Left = 30 - 2 = 28. Bought = 300.").sure


def test_working_that_is_cut_off_has_no_answer_yet():
    assert grade_by_rules(PENS, "5 × 6 = 30 pens. She then loses", cut_off=True).outcome == "truncated"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "least"), [("gsm8k_solutions", 0.985), ("gaokao_choices", 0.99), ("traps_exams", 1), ("traps_markers", 1)]
)
def test_the_rules_agree_with_the_labels(shared, name, least):
    lines = grade(shared / f"grading/{name}.jsonl", judges=["none"])
    assert sum((line["outcome"] == "correct") == line["correct"] for line in lines) >= least * len(lines)


def test_the_questions_own_number_is_no_rival_answer():
    task = Task("open", "How many $5 bills make 200 dollars?", "forty", distractors=("five", "two hundred", "ten"))
    assert grade_by_rules(task, "It takes 40 $5 bills to make 200 dollars.").outcome == "correct"
    assert grade_by_rules(task, "It takes 40 or 10 bills.").outcome != "correct"
