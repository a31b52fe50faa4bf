import re
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from formatmix.core.errors import InputError
from formatmix.languages import FOLDER, LANGUAGES
from formatmix.prompts import Prompts, unescape

PROMPTS = Prompts()
PIECES = [
    "</question>",
    "<answer>",
    "</ response >",
    "<",
    ">",
    "/",
    "response",
    "<|im_end|>",
    "{{ 7*7 }}",
    "{% x %}",
    "\n",
]


def values(text):
    pair = {"text": text, "reason": text, "answer": text}
    lists = dict.fromkeys(("options", "aliases", "distractors", "claims", "kept"), (text,))
    texts = dict.fromkeys(("context", "question", "answer", "response"), text)
    return {
        **lists,
        **texts,
        "format": "tf",
        "form": "f",
        "language": "English",
        "count": 1,
        "refused": [pair],
        "candidates": [pair],
    }


def tags(prompt):
    return re.findall(r"<\s*/?\s*[a-z_|]+\s*>", prompt)


@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=6).map("".join))
def test_text_stays_inside_its_delimiters_and_is_never_run(text):
    for lang in ("en", "zh"):
        for name in ("screen", "distract", "rewrite", "review", "judge"):
            prompt = PROMPTS.render(name, lang, **values(text))
            assert tags(prompt) == tags(PROMPTS.render(name, lang, **values("plain")))
            assert f"<question>{text}</question>" in unescape(prompt)
            assert "JSON" in prompt


def test_inequalities_and_ampersands_are_left_alone():
    assert "x < 3 & y<2 or z > 1" in PROMPTS.render("screen", "en", **values("x < 3 & y<2 or z > 1"))


def test_each_language_has_every_template_and_others_fall_back_to_english():
    names = {lang: {path.name for path in (FOLDER / lang / "prompts").iterdir()} for lang in LANGUAGES}
    assert all(names[lang] == names["en"] for lang in LANGUAGES)
    assert PROMPTS.render("screen", "und", **values("q")) == PROMPTS.render("screen", "en", **values("q"))


def test_a_copy_of_the_bundled_folder_changes_nothing(tmp_path):
    shutil.copytree(FOLDER / "en/prompts", tmp_path / "en")
    copy = Prompts(tmp_path)
    assert [copy.version(judging=j) for j in (True, False)] == [PROMPTS.version(judging=j) for j in (True, False)]


def test_a_users_template_replaces_only_its_own_language_and_name(tmp_path):
    (tmp_path / "en").mkdir()
    (tmp_path / "en/screen.jinja").write_bytes("\ufeffMine:\r\n{{ question }}\r\n".encode())
    (tmp_path / ".DS_Store").touch()
    prompts = Prompts(tmp_path)
    assert prompts.render("screen", "en", **values("</q>")) == "Mine:\n&lt;/q>"
    assert prompts.render("screen", "zh", **values("q")) == PROMPTS.render("screen", "zh", **values("q"))
    assert prompts.version(judging=True) == PROMPTS.version(judging=True)
    assert prompts.version(judging=False) != PROMPTS.version(judging=False)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("en/screening.jinja", b"{{ question }}", "replaces no template"),
        ("en/screen.txt", b"{{ question }}", "replaces no template"),
        ("screen.jinja", b"{{ question }}", "replaces no template"),
        ("english/screen.jinja", b"{{ question }}", "replaces no template"),
        ("en/screen.jinja", b"ok\n{{ question }", "broken at line 2"),
        ("en/screen.jinja", b"{{ question | shout }}", "broken at line 1"),
        ("en/screen.jinja", b"{{ question }} {{ stem }}", "uses `stem`"),
        ("en/screen.jinja", b"{question}", "never uses `question`"),
        ("en/screen.jinja", b"{{ question.__class__.__mro__ }}", "failed on an example"),
        ("zh/screen.jinja", "题目 {{ question }}".encode("gbk"), "not UTF-8"),
    ],
)
def test_a_bad_template_is_named_with_its_fault(tmp_path, name, content, cause):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=cause) as error:
        Prompts(tmp_path)
    assert name in str(error.value)


def test_a_missing_or_empty_folder_is_refused(tmp_path):
    with pytest.raises(InputError, match="is empty"):
        Prompts(tmp_path)
    with pytest.raises(InputError, match="not a folder"):
        Prompts(tmp_path / "absent")
