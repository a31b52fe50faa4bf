import json
import time
from email.utils import formatdate

import pytest
from hypothesis import given
from hypothesis import strategies as st

from formatmix.models.client.failures import FailedAttempt, Trouble
from formatmix.models.client.wire import read_reply
from formatmix.models.protocol import Reply
from tests.scripted_server import FAULTS, Answer, completion, status


def read(answer):
    content = answer.body if isinstance(answer.body, bytes) else json.dumps(answer.body).encode()
    return read_reply(answer.status, answer.headers, content)


def fault_of(answer):
    with pytest.raises(FailedAttempt) as caught:
        read(answer)
    return caught.value


@pytest.mark.parametrize(
    ("answer", "text", "ending"),
    [
        (completion("B"), "B", "stop"),
        (completion(""), "", "stop"),
        (completion("B", None), "B", "stop"),
        (completion("B", reasoning="hm"), "<think>hm</think>B", "stop"),
        (completion("B", reasoning_content="hm"), "<think>hm</think>B", "stop"),
        (completion(None, reasoning="hm"), "<think>hm</think>", "stop"),
        (completion(None, "length", reasoning="hm"), "<think>hm", "length"),
        (completion(None, "length"), "", "length"),
        (completion(None, refusal="I cannot help"), "I cannot help", "stop"),
        (completion([{"type": "text", "text": "B"}, {"type": "text", "text": "."}]), "B.", "stop"),
        (Answer(body=b"\n\n\n" + json.dumps(completion("B").body).encode()), "B", "stop"),
    ],
)
def test_replies(answer, text, ending):
    assert read(answer) == Reply(text, ending, 10, 5)


@pytest.mark.parametrize(
    ("answer", "trouble"),
    [
        (FAULTS["null content"], Trouble.BROKEN),
        (FAULTS["broken JSON"], Trouble.BROKEN),
        (completion("half", "abort"), Trouble.BROKEN),
        (completion("half", "error"), Trouble.BROKEN),
        (Answer(body={"choices": []}), Trouble.BROKEN),
        (status(200), Trouble.BROKEN),
        (status(200, code=502), Trouble.BROKEN),
        (status(200, code=429), Trouble.BUSY),
        (status(500), Trouble.BROKEN),
        (status(408), Trouble.BROKEN),
        (status(429), Trouble.BUSY),
        (status(503, "Loading model"), Trouble.BUSY),
        (status(429, "Check your plan", type="insufficient_quota"), Trouble.QUOTA),
        (status(402), Trouble.NO_CREDIT),
        (status(400, "This model's maximum context length is 2048 tokens"), Trouble.REFUSED),
        (status(500, "too much", type="exceed_context_size_error"), Trouble.REFUSED),
        (status(403, "Your input was flagged"), Trouble.REFUSED),
        (status(400), Trouble.REFUSED),
        (status(401), Trouble.MISCONFIGURED),
        (status(404), Trouble.MISCONFIGURED),
        (status(400, "Model Not Exist"), Trouble.MISCONFIGURED),
        (status(400, "x/y is not a valid model ID"), Trouble.MISCONFIGURED),
        (Answer(400, {"detail": "Server is pinned to 'a'; requested 'b'."}), Trouble.MISCONFIGURED),
        (Answer(body=b"<html></html>", headers={"Content-Type": "text/html"}), Trouble.FOREIGN),
    ],
)
def test_failures(answer, trouble):
    assert fault_of(answer).trouble is trouble


def test_retry_after_in_each_form():
    def seconds(headers):
        return fault_of(status(429, headers=headers)).retry_after

    assert seconds({"retry-after-ms": "1500", "Retry-After": "9"}) == 1.5
    assert seconds({"retry-after-ms": "-1", "Retry-After": "9"}) == 9
    assert seconds({"Retry-After": formatdate(time.time() + 300, usegmt=True)}) == pytest.approx(300, abs=30)
    assert [seconds({"Retry-After": value}) for value in ("soon", "nan", "")] == [None] * 3


NAMES = ["choices", "message", "content", "usage", "prompt_tokens", "error", "code", "detail", "finish_reason"]
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(NAMES), inner, max_size=4),
)


@given(st.sampled_from([200, 400, 500]), JSON, JSON, st.booleans())
def test_any_json_is_a_reply_or_a_fault(code, value, usage, nested):
    body = {"choices": [{"message": {"content": value}, "finish_reason": usage}], "usage": usage} if nested else value
    try:
        reply = read_reply(code, {}, json.dumps(body).encode())
    except FailedAttempt as fault:
        assert isinstance(fault.message, str)
    else:
        assert isinstance(reply.text, str)
        assert min(reply.prompt_tokens, reply.completion_tokens) >= 0
