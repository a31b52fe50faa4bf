import pytest

from formatmix.core.hashing import draw, shuffled
from formatmix.core.text import identity, language_of, languages_of


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("What is DNA?", " what is  dna "),
        ("The capital is ____.", "The capital is"),
        ("水的沸点是（ ）。", "水的沸点是"),
        ("a well-known law", "A well known law"),
        ("ＡＢＣ１２", "abc12"),
    ],
)
def test_copies_share_an_identity(one, other):
    assert identity(one) == identity(other)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("3 - 1", "3 + 1"),
        ("1.5", "15"),
        ("10²", "102"),
        ("-8", "8"),
        ("C", "C++"),
        ("?", "!"),
        ("1, 23", "12, 3"),
        ("1:2", "12"),
        ("(1+2)*3", "1+2*3"),
        ("5!", "5"),
    ],
)
def test_different_texts_do_not(one, other):
    assert identity(one) != identity(other)


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("What does the character 水 mean?", "en"),
        ("TCP/IP 协议中 HTTP 的端口是", "zh"),
        (r"求 $\frac{\sin x}{\cos x} + \lim ab$", "zh"),
        ("2 + 2 =", "en"),
        ("日本の首都はどこですか", "ja"),
        ("Какая столица Франции?", "ru"),
        ("Die Photosynthese findet in den ____ statt.", "de"),
        ("Quelle est la capitale du Kenya ?", "fr"),
        ("Who wrote Die Leiden des jungen Werthers?", "en"),
        ("Staphylococcus aureus, Bacillus subtilis", "en"),
        ("Ludwig van Beethoven", "en"),
    ],
)
def test_language(text, language):
    assert language_of(text) == language


def test_texts_that_say_little_follow_their_file():
    german = ["Was ist die Hauptstadt von Kenia?", "Wer schrieb The Hobbit?", "3 + 4 =", "Welches Organ pumpt Blut?"]
    english = ["Which organ pumps blood?", "Ceteris paribus", "What is a mole?", "Name the largest planet."]
    assert languages_of(german) == ["de"] * 4
    assert languages_of([*english, german[0], "水的沸点是多少？"]) == ["en"] * 4 + ["de", "zh"]
    assert languages_of([*german, "Which of these organs pumps the blood?"])[-1] == "en"
    assert languages_of([]) == []


def test_seeded_draws_never_change():
    """Splits that users have published depend on these."""
    assert draw(0, "a") == 0.4541693152310098
    assert shuffled("abcde", 0) == list("cebad")
