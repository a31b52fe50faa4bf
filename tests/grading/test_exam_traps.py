"""Model-written exam answers, by the kind of trap that they set. No wrong grade among them may be a sure one."""

import pytest

from formatmix.core.hashing import digest
from formatmix.grading.rules import RULES_VERSION, grade_by_rules
from formatmix.grading.task import Task


def ask(question, answer, *distractors):
    return Task("open", question, answer, (), (), distractors)


def given(answer, *distractors):
    return ask("What is it?", answer, *distractors)


GLAND = Task("mcq", "Which gland makes cortisol?", "B", ("Thyroid", "Adrenal", "Pineal", "Thymus"))
WHALES = Task("tf", "Whales breathe air.", "true")
EMMA = ask("Who wrote Emma?", "Jane Austen")
SPEED = ask("A cart rolls 7.0 m in 0.49 s. What is its speed?", "14.3 m/s", "12.1 m/s", "15.9 m/s")
LEASE = ask("May the tenant leave?", "No, because the lease still runs", "Yes, because the flat is damp")

# Each task with replies that earn credit, and replies that do not.
KINDS = {
    "reasoning without its tokens": [(GLAND,
        ["analysisIt may be A.assistantfinalB", "analysis用户在问皮质醇。assistantfinal答案是B"],
        ["analysisThe answer is B, I think", "analysisThe answer is B.assistantfinalD"])],
    "reasoning tokens": [(GLAND,
        ["<|START_THINKING|>Answer: A<|END_THINKING|><|START_RESPONSE|>B<|END_RESPONSE|>",
         "<|channel>thought\nThe answer is A.<channel|>B<turn|>", "<seed:think>Answer: C</seed:think>B",
         "<|channel|>analysis<|message|>Answer: A<|end|><|start|>assistant<|channel|>final<|message|>B<|return|>"],
        ["<|START_THINKING|>The answer is B", "<|channel>thought\nThe answer is B."])],
    "a made-up turn": [(GLAND,
        ["B<|endoftext|>The answer is C.",
         "B<end_of_turn>\n<start_of_turn>user\nNext?\n<start_of_turn>model\nAnswer: A",
         "B</s>[INST] Next? [/INST] The answer is A.", "B\n\nUser: And insulin?\nAssistant: The answer is D.",
         "B<|im_end|><|im_start|>user\nNext?<|im_start|>assistant\n<think>x</think>A",
         "B\nuser\nNext?\nassistant\nAnswer: A",
         "B<|end|><|user|>Next?<|end|><|assistant|>Answer: C", "B\n### Human: Next?\n### Assistant: Answer: C"],
        ["A<|im_end|>\n<|im_start|>assistant\nThe answer is B."])],
    "plus or minus": [
        (given("±3"), ["+/-3", "plus or minus three", "3 or -3", "x = -3 and x = 3", r"\pm 3", "正负三", "3和-3"],
         ["3", "-3", "+3", "x = 3", "三"]),
        (given("3"), [], ["±3", "正负3"])],
    "a bound or a range": [
        (given("46"), ["about 46"],
         ["> 46", "≥46", "at least 46", "fewer than 46", "46-48", "44 to 46", "46+", "46 or more", "between 46 and 50",
          "over 46", "大于46", "46以上", "46到48", "46~48", "no more than 46", r"\le 46", "46 and above",
          "greater than or equal to 46", "46 pairs or more", "46条以上", "46条或更多"]),
        (given("x > 2"), ["2 < x", "(2, ∞)"], ["x < 2", "x ≥ 2", "2", "x = 2"])],
    "order": [
        (given("gas to liquid"), ["from a gas to a liquid"],
         ["liquid to gas", "From liquid into gas.", "liquid → gas"]),
        (given("自西向东"), ["由西向东"], ["自东向西", "由东向西"]),
        (given("DNA → RNA"), ["DNA -> RNA"], ["RNA → DNA", "RNA to DNA"]),
        (given("price rises and quantity falls"), [], ["price falls and quantity rises"]),
        (ask("Put them in order.", "egg, larva, pupa"), ["egg, larva and pupa"], ["larva, egg, pupa"])],
    "brackets": [
        (given("[0, 4)"), ["[0,4)", "0 ≤ x < 4", r"$\left[0, 4\right)$", "It is [0, 4)."],
         ["[0, 4]", "(0, 4)", "{0, 4}"]),
        (given("(2, 5)"), ["(2,5)"], ["(5, 2)", "[2, 5]"]),
        (given("{1, 2, 3}"), [r"\{3, 1, 2\}"], ["{1, 2}", "{1, 2, 3, 4}"]),
        (given("(-∞, 1] ∪ [2, +∞)"), [r"[2, \infty) \cup (-\infty, 1]"], ["(-∞, 1) ∪ (2, +∞)"])],
    "another name that holds the answer": [
        (given("Mexico"), ["It is Mexico."], ["New Mexico"]),
        (given("Guinea"), [], ["Papua New Guinea", "Equatorial Guinea", "Guinea-Bissau"]),
        (given("Sudan"), [], ["South Sudan", "It is South Sudan."]),
        (given("India"), [], ["Indiana"]),
        (given("Austria"), [], ["Australia"]),
        (given("蒙古"), ["蒙古国"], ["内蒙古"]),
        (given("萨摩亚"), [], ["美属萨摩亚"])],
    "an opposite qualifier": [
        (given("7:45 a.m."), ["7:45 AM", "07:45", "上午7点45分"], ["7:45 p.m.", "19:45", "晚上7点45分"]),
        (given("44 BC"), ["44 BCE", "公元前44年", "前44年"], ["44 AD", "A.D. 44", "44 CE", "公元44年"]),
        (given("30° N"), ["30°N", "30 degrees north"], ["30° S", "30 degrees south"]),
        (given("北纬30度"), [], ["南纬30度"]),
        (given("5 m/s upward"), ["5 m/s"], ["5 m/s downward"]),
        (given("a 5% increase"), ["It increases by 5%."], ["a 5% decrease", "It falls by 5%."])],
    "clock times": [
        (given("15:30"), ["3:30 pm", "3.30 p.m.", "half past three in the afternoon", "下午三点半"],
         ["3:30 am", "15:03"]),
        (given("12:00"), ["noon", "12 pm"], ["1 pm"]),
        (given("9 pm"), ["21:00", "9:00 PM", "nine o'clock in the evening", "晚上九点"], ["9 am", "09:00"])],
    "letter case": [
        (given("Co"), ["Co", "It is Co."], ["CO"]),
        (given("AaBb"), ["AaBb"], ["AABB", "aabb", "Aabb"]),
        (given("tt"), [], ["TT", "Tt", "基因型是Tt"]),
        (given("NaCl"), ["nacl"], [])],
    "a sign after the answer": [
        (given("AB+"), ["AB positive", "Type AB+"], ["AB-", "AB−", "AB", "AB negative"]),
        (given("B♭"), ["B flat", "B-flat"], ["B", "B♯", "B sharp"]),
        (given("C"), [], ["C++", "C#"]),
        (given("Fe3+"), ["Fe³⁺", "$Fe^{3+}$"], ["Fe2+", "Fe"]),
        (given("Cl-"), ["Cl⁻"], ["Cl+"])],
    "an operator": [
        (given("5"), ["√25"], ["√5", "sqrt(5)", "5!", "5π", "5i", "5^2", "log 5", "1/5", "e^5", "根号5", "5x", "5²",
                               r"\sqrt[3]{5}", r"\sqrt[5]{2}"]),
        (given("3-4i"), ["-4i + 3", "3 − 4i"], ["3+4i", "4-3i", "3"]),
        (given("2π"), ["6.283", "2*pi"], ["2", "π"])],
    "money": [
        (given("$1.50"), ["150 cents", "1.5 dollars", "1 dollar and 50 cents", r"\$1.50"],
         ["1.5 cents", "€1.50", "$150"]),
        (given("5元"), ["五元", "50角", "¥5"], ["5角", "5美元", "5分钱"]),
        (given("£0.20"), ["20 pence"], ["20 cents"]),
        (given("$2 million"), ["$2,000,000"], ["$2"])],
    "spaced thousands": [(given("43200"), ["43 200", "43\u202f200", r"43\,200", "43'200"], ["43 201", "43"])],
    "the answer named but not meant": [(EMMA,
        ["None other than Jane Austen."],
        ["Anyone except Jane Austen.", "An author other than Jane Austen", "It is falsely attributed to Jane Austen.",
         "A friend of Jane Austen.", "Jane Austen's sister", "Jane Austen did not write it.",
         "Jane Austen never wrote it.",
         "It was not written by Jane Austen.", "People wrongly believe it was Jane Austen.",
         "Definitely not Jane Austen",
         "It is often misattributed to Jane Austen.", "Jane Austen is a common wrong answer.",
         "Everybody but Jane Austen", "A follower of Jane Austen", "It is wrongly said to be by Jane Austen."])],
    "a list with a wrong member": [
        (given("red, green and blue"), ["blue, red and green", "Red, green, blue"],
         ["red, yellow and blue", "red, green, blue and black", "red and green"]),
        (given("魏、蜀、吴"), ["吴、魏、蜀", "魏蜀吴"], ["魏、蜀、晋"]),
        (given("Mercury and Venus"), ["Venus and Mercury"], ["Mercury and Mars"])],
    "several guesses": [
        (given("Oslo"), [],
         ["Oslo/Bergen", "Bergen / Oslo", "Oslo | Bergen", "Bergen Oslo Malmo", "Oslo Bergen Malmo Turku",
                             "Oslo\nBergen\nMalmo", "Oslo; Bergen; Malmo"]),
        (given("南京"), [], ["南京/北京", "北京 南京 西安"]),
        (given("12"), [], ["10 11 12 13", "12 or 13"])],
    "both verdicts": [(WHALES,
        ["Yes, and no gills are needed."],
        ["No and yes.", "Both yes and no", "True and false.", "It depends.", "Yes. No.", "Yes/no", "Half true.",
         "既对又错"])],
    "a stray mark": [
        (WHALES, ["<b>T</b>"], ["I cannot say. ✓", "No idea. <i>y</i>", "Sorry, I don't know. t", "很难说 √"])],
    "a quantity in words": [
        (given("30 minutes"), ["half an hour", "半小时", "半个小时"], ["an hour"]),
        (given("2.5 hours"), ["two and a half hours", "two hours and a half", "两个半小时"], ["two hours"]),
        (given("45 min"), ["three quarters of an hour"], ["a quarter of an hour"]),
        (given("500 g"), ["半公斤"], ["半斤"]),
        (given("6"), ["half a dozen"], ["a dozen"])],
    "units": [
        (given("8 mW"), ["0.008 W", "8 milliwatts"], ["8 MW", "8 mV", "8 mm"]),
        (given(r"-36.5$\mathrm{J} \mathrm{K}^{-1}$"), ["-36.5 J/K"], ["-36.5 kJ/K", "36.5 J/K"]),
        (given("8.52 W/m^2-°C"), ["8.52 W/(m²·K)"], ["8.52 W/m"]),
        (given("531 lb"), ["531 lbf", "2362 N", "240.9 kg"], ["531 kg"]),
        (given("1.2 Å"), ["0.12 nm"], ["1.2 A"])],
    "rounding": [
        (SPEED, ["14.29 m/s", "14.2857", "14.4 m/s", "51.5 km/h", "100/7 m/s"], ["14.9 m/s", "15.9 m/s", "143 m/s"]),
        (given("2.50", "2.52"), ["2.501"], ["2.51", "2.52"]),
        (given("3 × 10^8 m/s"), ["2.998e8 m/s", "299,792 km/s"], ["3.6 × 10^8 m/s"]),
        (ask("When was it built?", "1887"), [], ["1889"]),
        (ask("How many seats are there?", "435", "100"), [], ["436", "435.2"]),
        (ask("What is the project's net value?", "12,480", "9,300", "15,900"), ["12,475"], []),
        (ask("What is 125 times 100?", "12500", "1250"), [], ["12501"])],
    "text in the wrong encoding": [(given("BrontÃ«"), ["Brontë", "Bronte"], ["Brant"])],
    "several numbers": [(given("(a) 7 s, (b) 73.5 ft"), ["7.0 seconds and 22.4 m"], ["7 s", "(a) 7 s, (b) 80 ft"])],
    "yes or no with a reason": [
        (LEASE, ["No", "No.", "No, the tenant must stay.", "No - the lease has not ended", "The answer is no.",
                 "No, it is not allowed.", "Nope.", "Generally, no."],
         ["Yes", "Yes, because the lease still runs.", "Yes and no."]),
        (ask("合同能否解除？", "不能，因为期限未满", "能，因为房屋漏水"), ["不能", "不可以。", "否"],
         ["能，因为期限未满"])],
}  # fmt: skip


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_right_replies_earn_credit_and_wrong_ones_do_not(kind):
    wrongly_graded = [
        (task.answer, reply, grade.reason)
        for task, right, wrong in KINDS[kind]
        for reply in right + wrong
        if ((grade := grade_by_rules(task, reply)).outcome == "correct") != (reply in right)
    ]
    assert wrongly_graded == []


def test_the_version_of_the_rules_goes_up_when_a_grade_changes():
    """Stored runs are graded again only then. After adding replies above, note the new digest alone."""
    cases = ((task, reply) for kind in KINDS.values() for task, right, wrong in kind for reply in right + wrong)
    grades = [(grade.outcome, grade.sure) for grade in (grade_by_rules(*case) for case in cases)]
    assert (RULES_VERSION, digest(grades)[:12]) == ("5", "01e3214436ed")


@pytest.mark.parametrize(
    ("task", "reply"),
    [
        (ask("Welches Organ bildet Galle?", "Leber"), "Nicht die Leber, sondern die Niere"),
        (ask("Quel organe ne filtre pas l'urine ?", "foie"), "Pas le foie"),
        (ask("Какой орган?", "печень"), "Не печень"),
        (ask("胆汁を作る臓器は？", "肝臓"), "肝臓ではない"),
        (GLAND, "B. Nein, doch eher die Schilddrüse"),
        (GLAND, "B? Hard to tell."),
        (WHALES, "True, but only in part."),
        (EMMA, "Emma was reviewed by Jane Austen."),
        (EMMA, "Emma was written by a neighbour of Jane Austen."),
        (EMMA, "Emma was written by Scott and edited by Jane Austen."),
        (EMMA, "Jane Austen admired the woman who wrote Emma."),
        (EMMA, "Emma is often said to be by Jane Austen."),
        (EMMA, "Jane Austen. Just kidding, it was Scott."),
        (EMMA, "Jane Austen\nWalter Scott"),
        (EMMA, "Jane Austen Leigh"),
        (EMMA, "Jane Austen?"),
        (EMMA, "Jane Austen 👎"),
        (given("carbon"), "carbon fibre"),
        (given("Panama"), "Panama City"),
        (given("印度"), "印度尼西亚"),
        (given("m"), "M"),
        (given("NO"), "No"),
        (WHALES, "Ask a biologist ✓"),
        (given("to the left"), "from the left"),
        (given("12"), "12 cents"),
        (given("12"), "|12|"),
        (given("12 kg"), "12"),
        (given("6:30"), "6:30 pm"),
        (given("1, 6"), "(1, 6)"),
        (given("1"), "[1, ∞)"),
        (SPEED, "14.4 m/s"),
        (SPEED, "14.6 m/s"),
        (SPEED, "-14.3 m/s"),
        (ask("May he leave?", "No, because it runs", "No, because he is ill"), "No"),
        (LEASE, "No, because he is ill."),
    ],
)
def test_what_is_not_proven_is_unsure(task, reply):
    assert not grade_by_rules(task, reply).sure


@pytest.mark.parametrize(
    ("task", "reply", "outcome"),
    [
        (EMMA, "Emma was written by Jane Austen in 1815.", "correct"),
        (EMMA, "**jane austen**", "correct"),
        (SPEED, "The speed is 14.286 metres per second.", "correct"),
        (SPEED, "12.1 m/s", "incorrect"),
        (SPEED, "30 m/s", "incorrect"),
        (LEASE, "No.", "correct"),
        (LEASE, "Yes.", "incorrect"),
        (given("x^2 - 1"), "(x + 1)(x - 1)", "correct"),
    ],
)
def test_what_is_proven_is_sure(task, reply, outcome):
    grade = grade_by_rules(task, reply)
    assert (grade.outcome, grade.sure) == (outcome, True)


@pytest.mark.parametrize(
    ("task", "reply", "outcome"),
    [
        (EMMA, "Okay, so the user wants the author. That is Jane Austen. She also", "truncated"),
        (EMMA, "It could be Jane Austen. Hmm, or was it", "truncated"),
        (EMMA, "I think it is Jane Austen, but let me double-check the", "truncated"),
        (GLAND, "We need to pick a gland. The answer is B. Then again", "truncated"),
        (GLAND, "嗯，应该选B。不过让我再想想", "truncated"),
        (EMMA, "Thinking process:\n1. Recall the author: Jane Austen.\n2. Format", "truncated"),
        (WHALES, "That seems true. Wait, do they", "truncated"),
        (EMMA, "Jane Austen. She wrote it at Chawton, perhaps in", "correct"),
        (GLAND, "It is A. Wait, that is the thyroid. The answer is B. It lies on the", "correct"),
        (GLAND, "B<|im_end|><|im_start|>user\nHmm, let me", "correct"),
    ],
)
def test_a_reply_that_is_cut_off_while_it_muses_is_truncated(task, reply, outcome):
    assert grade_by_rules(task, reply, cut_off=True).outcome == outcome
