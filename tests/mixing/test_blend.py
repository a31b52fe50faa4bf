import json

import pytest

from formatmix.core.errors import InputError
from formatmix.mixing.blend import read_chat
from formatmix.mixing.mix import mix
from tests.samples import sum_corpus

USER, ASSISTANT = {"role": "user", "content": "你好"}, {"role": "assistant", "content": "Hello"}


def chat_file(tmp_path, *records):
    path = tmp_path / "chat.jsonl"
    path.write_text("\r\n\r\n".join(json.dumps(record, ensure_ascii=False) for record in records), "utf-8-sig")
    return path


def test_the_usual_layouts_read_alike(tmp_path):
    rows = read_chat(
        chat_file(
            tmp_path,
            {"messages": [USER, ASSISTANT], "id": 7},
            {"conversations": [{"from": "Human", "value": "你好"}, {"from": "gpt", "value": "Hello"}]},
            {"prompt": [USER], "completion": [ASSISTANT]},
            {"prompt": "你好", "completion": "Hello"},
        )
    )
    assert [[turn.model_dump() for turn in row.messages] for row in rows] == [[USER, ASSISTANT]] * 4


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        ({"text": "hi"}, "`messages`"),
        ({"messages": [USER]}, "end with an assistant turn"),
        ({"messages": []}, "needs a user turn"),
        ({"messages": [USER, {"role": "tool", "content": "1"}, ASSISTANT]}, "role"),
        ({"messages": [USER, {"role": "assistant", "content": None}]}, "is text"),
        ({"messages": [USER, ASSISTANT], "note": "canary GUID 0000"}, "canary"),
    ],
)
def test_a_bad_line_is_named(tmp_path, record, cause):
    with pytest.raises(InputError, match=f"line 3: .*{cause}"):
        read_chat(chat_file(tmp_path, {"messages": [USER, ASSISTANT]}, record))


@pytest.mark.parametrize(("ratio", "chat_rows", "repeats"), [(0.25, 10, False), (0.5, 30, True)])
def test_the_ratio_is_the_chat_rows_share_of_the_mix(tmp_path, cli, ratio, chat_rows, repeats):
    corpus = sum_corpus(tmp_path / "corpus", train=10)
    path = chat_file(tmp_path, *({"prompt": f"Say {n}.", "completion": str(n)} for n in range(20)))
    shown = cli(
        "mix", corpus.path, "--strategy", "mcq", "--blend", path, "--blend-ratio", ratio, "--out", tmp_path / "a"
    )
    assert f"30 mcq, {chat_rows} chat" in shown.out
    assert ("some repeat" in shown.err) == repeats
    control = mix(corpus, "matched", tmp_path / "b", match=tmp_path / "a", blend=path, blend_ratio=ratio)
    assert control.manifest.summary["rows_by_format"] == {"mcq": 30, "chat": chat_rows}
