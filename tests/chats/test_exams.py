import pytest

from formatmix.chats.exams import Exam, UncertainExamError, exam_in
from formatmix.core.records import Message

QUESTION, OPTIONS = "Which gas do plants absorb?", ("oxygen", "carbon dioxide", "neon")
LIST = "A. oxygen\nB. carbon dioxide\nC. neon"
QUIZ = f"{QUESTION}\n{LIST}"


def read(*texts):
    return exam_in([Message(role=("user", "assistant")[at % 2], content=text) for at, text in enumerate(texts)])


@pytest.mark.parametrize(
    "turns",
    [
        (QUIZ, "B"),
        (QUIZ.replace("\n", "\r\n"), "carbon dioxide"),
        (f"The following is a quiz about plants.\n\nQuestion 3: {QUIZ}\nAnswer with the letter.", "The answer is (B)."),
        (f"Q: {QUESTION}\nChoices: (a) oxygen (b) carbon dioxide (c) neon\nA:", "(b)"),
        (f"Hi! Can you help with my homework? {QUIZ}\nThanks!", "<think>Not A.</think>**B. carbon dioxide**"),
        (f"Answer this question. End your response like this: 'Answer: X', where X is a letter.\n{QUIZ}", "Answer: B"),
        (
            f"<question>{QUESTION}</question>\n- **A.** oxygen\n- **B.** carbon dioxide\n- **C.** neon",
            '{"answer": "B"}',
        ),
        (f"{QUESTION}\nPossible answers:\n1) oxygen\n2) carbon dioxide\n3) neon", "2"),
        (f"{QUESTION}\nOPTIONS:\n- oxygen\n- carbon dioxide\n- neon", "Carbon dioxide."),
        (f"What is 2+2?\nA. 3\nB. 4\nAnswer: B\n\n{QUIZ}\nAnswer:", "B"),
        (f"请回答下面的单项选择题。\n题目：{QUIZ}\n答案是：", "答案：B"),
        ("Hello", "Hello! How can I help?", QUIZ, "B", "Thanks!", "You are welcome."),
    ],
)
def test_a_question_is_read_without_its_wrapping(turns):
    assert read(*turns) == Exam(QUESTION, OPTIONS, "B")


@pytest.mark.parametrize(
    "question",
    [
        "A student answers 20 questions on a test. How many minutes does that take?",
        "Plants make sugar from a gas.\nWhich gas is it?",
        "Select the gas that plants absorb.",
        "I bought flowers for my aunt. Which gas do they absorb?",
    ],
)
def test_what_the_question_needs_stays(question):
    assert read(f"{question}\n{LIST}", "B").question == question


@pytest.mark.parametrize(
    ("turns", "cause"),
    [
        ((QUIZ, "B or C"), "does not pick one"),
        ((f"Translate this:\n{QUIZ}", "Quel gaz les plantes absorbent-elles ?"), "does not pick one"),
        ((f"Name a wrong answer to this question.\n{QUIZ}", "C"), "something else"),
        ((f"{QUIZ}\nAssume that the plant is in the dark.", "A"), "unknown text"),
        (("Which job should I take?\nA) the bank\nB) the shop", "B"), "opinion"),
        (("Pick one:\nA) red\nB) blue", "B"), "no question"),
        ((f"What is 2+2?\nA. 3\nB. 4\n\n{QUIZ}", "B"), "several lists"),
        (("A long story. " * 30, "I have read it.", QUIZ, "B"), "earlier turn"),
        ((QUIZ, "A", "Are you sure?", "Sorry, it is B."), "later turn"),
    ],
)
def test_a_row_that_cannot_be_read_with_certainty_is_not_read(turns, cause):
    with pytest.raises(UncertainExamError, match=cause):
        read(*turns)


@pytest.mark.parametrize(
    "turns",
    [
        ("Write a quiz.", QUIZ),
        ("Order these:\n1. bake\n2. mix", "2, 1"),
        # "2" may be the second option, or the text of the first.
        ("What is 1+1?\n1. 2\n2. 3", "2"),
        ("", ""),
    ],
)
def test_ordinary_chat_holds_no_exam(turns):
    assert read(*turns) is None
