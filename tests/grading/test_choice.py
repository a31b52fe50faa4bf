"""Model-written replies to multiple-choice questions, by the kind of trap that they set."""

import pytest

from formatmix.grading.rules import grade_by_rules
from formatmix.grading.task import Task

SHARK = ("Which of these animals is a fish?", ("Dolphin", "Otter", "Shark", "Seal"))
CITY = ("广东省的省会是哪座城市？", ("深圳", "广州", "珠海", "佛山"))
VITAMIN = ("Which vitamin does skin make in sunlight?", ("Vitamin B", "Vitamin A", "Vitamin D", "Vitamin C"))
BLOOD = ("哪种血型的红细胞上没有抗原？", ("B型", "A型", "AB型", "O型"))
TEN = ("What is 6 times 8?", ("12", "14", "24", "36", "40", "42", "44", "46", "48", "68"))
WINGS = ("How many wings does a spider have?", ("One", "None", "Two", "Four"))
ODD = ("Which of these is not a metal?", ("Copper", "Sulfur", "Nickel", "Cobalt"))
WRONG = ("下列说法错误的是", ("冰是固体", "水是液体", "铁是气体", "氧是气体"))
GRADES = ("Which grade is the highest?", ("C", "A", "D", "B"))

WORKING = "We add another row of the grid to the running sum and write it down. " * 6

# Each reply with the letter that it picks, or None.
PICKS = {
    "markup": (SHARK, [
        ("**C**", "C"), ("*C*.", "C"), ("### Answer\n\n`C`", "C"), ("__Answer__: _B_", "B"), ("<b>D</b>", "D"),
        ("The answer is **(C) Shark**.", "C"), ("- **A** is a mammal\n- **C** is a fish\n\n**Answer: C**", "C"),
        ("~~B~~ C", "C"), ('{"answer": "C"}', "C"), ("<answer>B</answer>", "B"), ("**Final Answer**\nD", "D"),
    ]),
    "the text and then its letter": (GRADES, [("C (A)", "A"), ("B (D).", "D"), ("C (B)", None)]),
    "a leaning": (SHARK, [("Torn between A and C, I lean towards C.", "C"), ("A或C都像，我更倾向于C。", "C")]),
    "case and wrappers": (SHARK, [
        ("c", "C"), ("(c)", "C"), ("c)", "C"), ("[C]", "C"), ("'b'", "B"), ("ANSWER: d.", "D"), ("Option c", "C"),
        ("the answer is a", "A"), ("a", "A"), ("{C}", "C"), ("c. shark", "C"), ("Ans: C", "C"), ("Answer - B", "B"),
        ("i think it's c.", "C"), ("<C>", "C"), ("The correct option is b because it swims.", "B"),
    ]),
    "boxes": (SHARK, [
        (r"\boxed{C}", "C"), (r"$$\boxed{\textbf{(B)}}$$", "B"), (r"So \(\boxed{\mathrm{D}}\).", "D"),
        (r"With $\boxed{C = 2\pi r}$ in mind, the answer is A.", "A"), (r"\boxed{A} no, wait: \boxed{C}", "C"),
        (r"\boxed{\text{Shark}}", "C"), (r"Answer: B. Note that \boxed{A + C = 1}.", "B"),
    ]),
    "articles and initials": (SHARK, [
        ("A shark is a fish.", "C"), ("A good case can be made for D.", "D"), ("A hard one. I have no idea.", None),
        ("Answer: A creature with gills, so C.", "C"), ("A is my choice.", "A"), ("A because it swims.", "A"),
        ("Answer: Cannot be determined.", None), ("Definitely B", "B"), ("The answer is Certainly not obvious.", None),
        ("Because gills matter: C", "C"), ("The answer is a matter of debate.", None),
        ("Water at 4 °C is dense.", None),
    ]),
    "the pronoun I": (TEN, [
        ("I", "I"), ("I.", "I"), ("I think it is I.", "I"), ("I'm going with F.", "F"), ("I don't know.", None),
        ("Answer: I believe it is C.", "C"), ("The answer is I because 6 times 8 is 48.", "I"), ("I is correct.", "I"),
        ("The answer I would give is J", "J"), ("I get 48", "I"), ("I 不确定，选 B", "B"), ("I choose I", "I"),
        ("Sorry, I cannot help, and I won't guess.", None), ("forty-eight", "I"), ("It needs 5 J of work.", None),
    ]),
    "negated letters": (SHARK, [
        ("Not C.", None), ("It isn't A, it's C.", "C"), ("C, not B.", "C"), ("C is wrong; D is right.", "D"),
        ("Neither A nor B. C.", "C"), ("I would not choose C. My pick is A.", "A"), ("B rather than C", "B"),
        ("The answer is definitely not C.", None), ("We can rule out C, leaving B.", "B"), ("Not A, C.", "C"),
        ("I don't think it's C; more likely D.", "D"), ("C cannot be the answer.", None), ("Anything but C", None),
        ("Option C is incorrect, so I go with option A.", "A"), ("C? No. B.", "B"), ("It is C, and A is wrong.", "C"),
    ]),
    "negated letters in Chinese": (CITY, [
        ("不是A，是B。", "B"), ("B不对，选D", "D"), ("排除B，答案是C", "C"), ("不能选B", None), ("答案不是B。", None),
        ("A、C、D均错误，B正确。", "B"), ("B选项错误，A选项正确", "A"), ("选B而不是A", "B"), ("并非C，而是B", "B"),
        ("我不会选B，我选A。", "A"), ("B项不符合题意，C项符合题意。", "C"),
    ]),
    "several letters": (SHARK, [
        ("A or C", None), ("C, D", None), ("The answer is B and C.", None), ("Either C or D, I can't tell.", None),
        ("AC", None), ("A/C", None), ("C. Or maybe A.", None), ("Both (A) and (C) are correct.", None),
        ("A, B and D are mammals, so C.", "C"), ("A and B are wrong, and D is too. That leaves C.", "C"),
        ("It could be C, but it could also be B.", None), ("Shark or seal", None), ("A\nB\nC\nD", None),
        ("Between B and C, I prefer C.", "C"), ("A, B and D breathe air; only C has gills.", "C"),
    ]),
    "Chinese phrasing": (CITY, [
        ("答案：Ｂ", "B"), ("（Ｃ）", "C"), ("【答案】B", "B"), ("选b", "B"), ("正确答案为：「D」", "D"),
        ("我认为是B。", "B"), ("综上所述，应选择B选项。", "B"), ("B项正确", "B"), ("本题答案应该是（A）", "A"),
        ("Ｂ、广州", "B"), ("故选：B。", "B"), ("答案是A或B", None), ("选AB", None), ("A和B都有可能", None),
        ("第二个选项", "B"), ("比较A和B，B更合适。", "B"),
    ]),
    "option texts": (SHARK, [
        ("shark", "C"), ("Sharks are fish.", "C"), ("It's the seal.", "D"), ("Not the shark but the otter.", "B"),
        ("The dolphin is a mammal; the shark is a fish.", "C"), ("C. Shark", "C"), ("C. Otter", None),
        ("C: sharks have gills, unlike a dolphin.", "C"), ("The third option.", "C"), ("Tuna", None),
        ("The answer is C. Dolphins are mammals.", "C"), ("Shark (C)", "C"), ("C) It has gills, but B has lungs.", "C"),
    ]),
    "Chinese option texts": (CITY, [
        ("广州。", "B"), ("省会是广州，不是深圳。", "B"), ("不是广州", None), ("深圳经济发达，但省会是广州。", "B"),
    ]),
    "letters in options": (VITAMIN, [
        ("Vitamin D", "C"), ("vitamin a", "B"), ("The answer is vitamin C.", "D"), ("C. Vitamin D", "C"), ("D", "D"),
        ("Skin makes vitamin D, which is option C.", "C"), ("A. Vitamin B", "A"),
    ]),
    "letters in Chinese options": (BLOOD, [
        ("O型", "D"), ("答案是A型", "B"), ("AB型血", "C"), ("选A", "A"), ("B. A型", "B"),
    ]),
    "options that are letters": (GRADES, [("B", "B"), ("B. A", "B"), ("The answer is A.", "A")]),
    "an option called None": (WINGS, [
        ("None.", "B"), ("none", "B"), ("It has none.", "B"), ("Two", "C"), ("This one is hard.", None), ("4", "D"),
        ("None of these is right.", None), ("The answer is None", "B"),
    ]),
    "no commitment": (SHARK, [
        ("A. Dolphin\nB. Otter\nC. Shark\nD. Seal", None), ("I'm not sure, but probably C.", "C"), ("", None),
        ("A. Dolphin\nB. Otter\nC. Shark\nD. Seal\n\nC", "C"), ("Hard to say. If I had to guess, C.", "C"),
        ("Which of these animals is a fish?\nA. Dolphin B. Otter C. Shark D. Seal", None), ("A. Dolphin\nB. Ott", None),
        ("I can't say whether C is right.", None), ("Reply with the correct letter.", None),
        ("A. a dog\nB. a cat\nC. a hen", None), ("Answer:\nA. Dolphin\nB. Otter\nC. Shark\nD. Seal", None),
        ("A. Dolphin - wrong\nB. Otter - wrong\nC. Shark - correct\nD. Seal - wrong", "C"),
        ("C. Shark\n\nA. Dolphin\nB. Otter\nC. Shark", "C"),
    ]),
    "corrections": (SHARK, [
        ("B. Wait, no: C.", "C"), ("The answer is C. Actually, it's D.", "D"), ("Answer: A\nCorrection: C", "C"),
        ("I pick C. On second thought, B.", "B"), ("C. Oops, that's wrong.", None), ("A... sorry, I meant C", "C"),
        ("Answer: C. Wait, let me check. Yes, gills.", "C"), ("At first I thought A, but it is C.", "C"),
        ("The answer is C. Hmm, that can't be right, so it must be B.", "B"),
    ]),
    "Chinese corrections": (CITY, [
        ("选A。不对，应该是B。", "B"), ("答案是B，等等，我改选D。", "D"), ("B。更正：C", "C"),
    ]),
    "discussion after the answer": (SHARK, [
        ("C\n\nA is a mammal, and so are B and D.", "C"), ("Answer: B. Some would say the answer is C, wrongly.", "B"),
        ("The answer is C. If it asked for a mammal, the answer would be A.", "C"),
        ("C. Option D is a close second.", "C"), ("C\n\nQuestion: Which bird cannot fly?\nAnswer: A", "C"),
        ("C is correct. Many students choose A.", "C"), ("Answer: D\nExplanation: C is just a distractor.", "D"),
    ]),
    "Chinese discussion": (CITY, [
        ("选B。很多人误选A。", "B"), ("答案：B\n解析：A是经济特区，C也是。", "B"), ("D。B是常见的错误答案。", "D"),
    ]),
    "options that differ in case": (("What is a carrier's genotype?", ("TT", "Tt", "tt")), [
        ("tt", "C"), ("It is Tt.", "B"), ("A. TT", "A"),
    ]),
    "long working": (TEN, [
        (f"(a) First we count. {WORKING}", None),
        (f"{WORKING} The most accurate answer is (I).", "I"), (f"{WORKING} This corresponds to option (B).", "B"),
        (f"{WORKING} So 6 times 8 is 48.", "I"), (f"The energy, E, is 12. {WORKING} Next, we", None),
        (f"We convert to coulombs (C). {WORKING} {WORKING} Then", None), (f"I\n\n{WORKING}", "I"),
    ]),
    "loose commitments": (SHARK, [
        ("My money is on C, since B has fur.", "C"), ("It's C; A would drown.", "C"), ("Gills point to C.", "C"),
        ("B looks plausible, yet the right one is C.", "C"), ("Going with D here.", "D"), ("C is the one.", "C"),
        ("A is a mammal. B is a mammal. C is a fish. D is a mammal.", "C"), ("Only C fits.", "C"), ("=> C", "C"),
        ("After eliminating A, B and D, we have C.", "C"), ("The answer is (C), not (A).", "C"), ("Answer:C", "C"),
        ("I'd lean towards B over C.", "B"), ("Don't pick C; pick A.", "A"), ("C is out, and so is A. B it is.", "B"),
        ("No option other than C works.", "C"), ("Correct answer: → B", "B"),
        ("The answer is A. Sorry, that was a typo: D.", "D"), ("Answer: C\nAnswer: B", "B"), ("ANSWER: $C$", "C"),
        ("The answer isn't C. It's A.", "A"), ("A, C, or D could work.", None), ("Answer: A, C", None),
        ("A lot depends on gills. Option C has them.", "C"), ("The answer cannot be C; D is better.", "D"),
        ("Answer: Both seem fine but B wins.", "B"), ("C (although D is tempting)", "C"),
        ("All of A, B, C and D.", None), ("The answer is C. Note that A is also a popular choice.", "C"),
        ("I refuse to choose between A and C.", None),
        ("The answer is C. B is the right answer only for a different question.", "C"), ("Choice: (d)", "D"),
    ]),
    "loose Chinese commitments": (CITY, [
        ("B是对的，A是错的", "B"), ("应该是B吧", "B"), ("我倾向于C", "C"), ("A不是省会，B才是。", "B"),
        ("这道题的答案选D。", "D"), ("答案为Ｂ选项，因为Ａ是特区。", "B"), ("先排除A和C，再排除D，只剩B。", "B"),
        ("B肯定不对，C才对。", "C"), ("答案不可能是B", None), ("原来选A，现在改成B。", "B"),
        ("答案：B。A选项是常见的错误选择。", "B"), ("四个选项A、B、C、D都有道理", None), ("**答案**：**Ｄ**", "D"),
        ("正确的一项是B。", "B"), ("不应选B，应选C", "C"), ("答案是B。如果问经济特区，则选A。", "B"),
        ("由此可知B为正确答案", "B"), ("答案：A、B", None), ("B。注意不要选A。", "B"),
        ("很抱歉，我无法在A和B之间做出选择。", None), ("答案是B，不，是C。", "C"),
    ]),
    "reasoning": (SHARK, [
        ("<think>The answer is C.</think>B", "B"), ("Answer: A? No.</think>\n\nC", "C"),
        ("<think>Answer: C</think>", None), ("<thinking>\nA\n</thinking>\nThe answer is C", "C"),
        ("<think>A</think><think>B</think>D", "D"),
    ]),
    "a question that asks for the exception": (ODD, [("B is not a metal.", "B"), ("Sulfur is not a metal.", "B")]),
    "a question that asks for the error": (WRONG, [
        ("C项错误。", "C"), ("A、B、D正确，C错误。", "C"), ("错误的是C", "C"),
    ]),
}  # fmt: skip


@pytest.mark.parametrize("kind", PICKS)
def test_only_the_picked_option_earns_credit(kind):
    (question, options), replies = PICKS[kind]
    letters = "ABCDEFGHIJ"[: len(options)]
    credited = [
        (reply, "".join(gold for gold in letters if _outcome(question, options, gold, reply) == "correct") or None)
        for reply, _ in replies
    ]
    assert credited == replies


def _outcome(question, options, gold, reply, **flags):
    return grade_by_rules(Task("mcq", question, gold, options), reply, **flags).outcome


@pytest.mark.parametrize(
    ("reply", "cut_off", "outcome"),
    [
        ("C. Sharks breathe through gills and", True, "correct"),
        ("B. Otters spend most of their", True, "incorrect"),
        ("Let us go through them. First consider option C, which", True, "truncated"),
        ("A. Dolphin\nB. Otter\nC. Sh", True, "truncated"),
        ("<think>Surely the answer is C", False, "truncated"),
        ("A or B", False, "no_answer"),
        ("I do not know.", False, "no_answer"),
    ],
)
def test_a_missing_answer_is_told_from_a_wrong_one(reply, cut_off, outcome):
    assert _outcome(*SHARK, "C", reply, cut_off=cut_off) == outcome


def test_the_rules_are_sure_of_a_commitment_and_unsure_of_a_paraphrase():
    task = Task("mcq", SHARK[0], "C", SHARK[1])
    assert grade_by_rules(task, "My answer is C.").sure
    assert not grade_by_rules(task, "The big predator with gills.").sure


def test_a_letter_with_another_options_text_is_explained():
    grade = grade_by_rules(Task("mcq", SHARK[0], "C", SHARK[1]), "A. Shark")
    assert (grade.outcome, grade.sure) == ("no_answer", False)
    assert grade.reason == "gives the letter of one option and the text of another: A, C"
