"""Model-written replies to true/false statements, by the kind of trap that they set."""

import pytest

from formatmix.grading.rules import grade_by_rules
from formatmix.grading.task import Task

BATS = "Bats are birds."
ICE = "冰的密度比水大。"

VERDICTS = {
    "short forms": (BATS, [
        ("True", "true"), ("FALSE.", "false"), ("T", "true"), ("f", "false"), ("Yes", "true"), ("No.", "false"),
        ("**False**", "false"), ("✓", "true"), ("✗", "false"), ("Correct!", "true"), ("Incorrect", "false"),
        ("Answer: F", "false"), (r"\boxed{\text{True}}", "true"), ("Nope", "false"), ("That's right.", "true"),
        ("Wrong, they are mammals.", "false"), ("False Bats are mammals", "false"), ('{"answer": false}', "false"),
    ]),
    "Chinese short forms": (ICE, [
        ("正确", "true"), ("错误。", "false"), ("错", "false"), ("对的", "true"), ("是", "true"), ("否", "false"),
        ("×", "false"), ("（√）", "true"), ("不对", "false"), ("不是", "false"), ("是的。", "true"), ("假", "false"),
        ("答案：Ｔ", "true"), ("没错", "true"), ("X", "false"), ("错误冰会浮在水上", "false"),
    ]),
    "negation": (BATS, [
        ("Not true.", "false"), ("This isn't correct.", "false"), ("It is not false.", "true"), ("Untrue.", "false"),
        ("That is not at all true.", "false"), ("I don't think that's true.", "false"), ("It's not wrong.", "true"),
        ("True, not false.", "true"), ("It is not true but false.", "false"), ("That cannot be true.", "false"),
        ("It is not true that bats are birds.", "false"), ("This is far from true.", "false"), ("Not untrue.", "true"),
        ("The claim does not hold.", "false"), ("Bats are not birds.", "false"), ("Neither true nor false.", None),
        ("There is nothing false about it.", "true"), ("That is not the case.", "false"),
        ("It would be wrong to call this true.", "false"), ("False rather than true.", "false"),
        ("That is not necessarily true.", "false"), ("It is not only true but obvious.", "true"),
    ]),
    "Chinese negation": (ICE, [
        ("该说法并不正确", "false"), ("这是不对的。", "false"), ("说法不成立", "false"), ("这句话没有错。", "true"),
        ("并非错误", "true"), ("不是正确的", "false"), ("此说法有误。", "false"), ("我不认为这是对的", "false"),
        ("不是错的，是对的", "true"), ("非常正确", "true"), ("不能说不正确", "true"), ("该陈述不符合事实。", "false"),
        ("说法无误", "true"), ("冰的密度不比水大。", "false"),
    ]),
    "incidental words": (BATS, [
        ("False. It is true that they fly.", "false"), ("While it's true that both fly, the claim is false.", "false"),
        ("The correct answer is false.", "false"), ("True. There is no doubt.", "true"),
        ("No doubt about it: true.", "true"), ("Yes, that is false.", "false"), ("No, it is true.", "true"),
        ("True birds have feathers, so false.", "false"), ("It sounds true, but it is false.", "false"),
        ("Many think this is false, but it is true.", "true"), ("Bats have no feathers.", None),
        ("False; the true class is Mammalia.", "false"), ("Right, so: false.", "false"),
        ("It is true that bats fly. However, they are not birds, so no.", "false"),
        ("No, although it's true that they fly.", "false"),
        ("A false belief is that they are mammals. The statement is true.", "true"),
    ]),
    "Chinese incidental words": (ICE, [
        ("对于这个问题，答案是错误。", "false"), ("正确答案是：错", "false"),
        ("错误。正确的说法是冰的密度更小。", "false"), ("相对而言，这是错的", "false"), ("对不起，我不知道。", None),
        ("是的，这句话是错误的。", "false"), ("很多人以为是错的，其实是对的。", "true"),
        ("经过对比，该说法正确。", "true"), ("是否正确很难说", None),
    ]),
    "echoes and hedges": (BATS, [
        ("Bats are birds.", None), ("True or false?", None), ("Bats are birds. Is this true or false?", None),
        ("True or False: False", "false"), ("Reply with one word, true or false.\nTrue", "true"), ("True\nFalse", None),
        ("A. True\nB. False", None), ("It could be true, or it could be false.", None), ("true/false", None),
        ("I cannot tell whether it is true.", None), ('The statement "Bats are birds" is false.', "false"),
        ("False\n\nQuestion: Cats purr.\nAnswer: True", "false"), ("True. True. True. True.", "true"),
    ]),
    "Chinese echoes": (ICE, [
        ("正确还是错误？", None), ("冰的密度比水大。请判断正误。", None), ("判断正误：错误", "false"),
        ("可能对，也可能错", None),
    ]),
    "loose verdicts": (BATS, [
        ("That statement is incorrect.", "false"), ("I'd say true.", "true"), ("This is a false statement.", "false"),
        ("Absolutely true!", "true"), ("It's anything but true.", "false"), ("Not exactly. They are mammals.", "false"),
        ("No way is this false.", "true"), ("It's false to say that it is true.", "false"),
        ("Verdict: incorrect", "false"), ("True, they fly, but the statement is false.", "false"),
        ("I disagree.", "false"), ("Partly true, partly false.", None),
        ("The statement isn't false; it's true.", "true"), ("False, though it is true that both have wings.", "false"),
        ("That is a common false belief; the statement is not correct.", "false"), ("The answer is no.", "false"),
        ("This holds true.", "true"), ("True (not false)", "true"),
    ]),
    "loose Chinese verdicts": (ICE, [
        ("这个说法是对的", "true"), ("不，这是错误的。", "false"), ("说得对", "true"), ("你说错了", "false"),
        ("一点也不对", "false"), ("并没有错", "true"), ("该命题为假", "false"), ("此说法不准确。", "false"),
        ("完全正确！", "true"), ("谈不上正确", "false"), ("虽然冰是固体这一点是对的，但该说法错误。", "false"),
        ("对照常识，答案为：对", "true"), ("错。冰的相对密度小于1。", "false"), ("这句话不存在错误", "true"),
        ("不错", "true"), ("不对，冰更轻。", "false"), ("说它正确是不对的", "false"), ("绝对错误", "false"),
    ]),
    "corrections": (BATS, [
        ("True. Wait, no, false.", "false"), ("Answer: false\nFinal answer: true", "true"),
        ("Yes. Actually, no.", "false"), ("<think>It is true.</think>False", "false"),
        ("正确。不对，应该是错误。", "false"),
    ]),
    "a statement with a verdict in it": ("Every square has an angle that is right.", [
        ("Every square has an angle that is right.", None),
        ("Every square has an angle that is right. False.", "false"),
    ]),
}  # fmt: skip


@pytest.mark.parametrize("kind", VERDICTS)
def test_only_the_given_verdict_earns_credit(kind):
    statement, replies = VERDICTS[kind]

    def credited(reply):
        golds = ("true", "false")
        return "".join(g for g in golds if grade_by_rules(Task("tf", statement, g), reply).outcome == "correct") or None

    assert [(reply, credited(reply)) for reply, _ in replies] == replies


def test_an_echo_says_why_it_earns_nothing():
    grade = grade_by_rules(Task("tf", BATS, "true"), "Bats are birds. Is this true or false?")
    assert (grade.outcome, grade.sure, grade.reason) == ("no_answer", True, "only repeats the prompt")
