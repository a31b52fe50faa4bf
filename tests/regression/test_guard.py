import json

import pytest
import torch
from transformers import AutoModelForCausalLM

from formatmix.core.errors import InputError
from formatmix.core.records import Message
from formatmix.core.text import count_words
from formatmix.evaluation.evaluate import evaluate
from formatmix.models.session import Session
from formatmix.pretrained.chat import Chat
from formatmix.regression.forgetting.assessment import Assessment
from formatmix.regression.forgetting.guard import guard
from formatmix.regression.forgetting.prompts import read_prompts, shipped_prompts
from formatmix.regression.forgetting.records import GuardReply
from formatmix.regression.forgetting.stored import Guard, guards_of
from tests.samples import sum_corpus
from tests.scripted_server import ScriptedServer, status
from tests.tiny_models import save_tiny_model

INSTRUCTIONS = [one for each in shipped_prompts().values() for one in each.instructions]


def chatty(model, prompt):
    return "B" if model == "terse" else "word " * (45 + len(prompt) % 5)


def pairs(base_words, tuned_words, count=24, lang="en"):
    return [
        GuardReply(prompt="", lang=lang, base="w " * (base_words + n % 3), tuned="w " * (tuned_words + n % 2))
        for n in range(count)
    ]


def losses(replies):
    return [(loss.measure, loss.lang) for loss in Assessment.of(replies).regressions]


def test_words_are_counted_in_both_scripts():
    assert [count_words(text) for text in ("", "- two words -", "你好，Ann！")] == [0, 2, 3]


@pytest.mark.parametrize(
    ("start", "kept", "broken"),
    [
        ("List three kinds", "1. pear\n2. fig\n3. plum", "1. pear\n2. fig\n3. plum\n4. lime"),
        ('Give a JSON object with the keys "city"', '```json\n{"city": "Paris", "country": "France"}\n```', '{"city"'),
        ("Name a colour", "<think>Any will do.</think>Blue.", "<think>Blue"),
        ("用一句话描写马", "马跑得很快。", "马"),
        ("说一句鼓励的话", "你一定可以的，加油！", "加油，你一定可以的！"),
    ],
)
def test_instructions_are_checked(start, kept, broken):
    [instruction] = [one for one in INSTRUCTIONS if one.prompt.startswith(start)]
    assert instruction.kept_by(kept)
    assert not instruction.kept_by(broken)


def test_silence_keeps_no_instruction():
    assert not any(one.kept_by("") for one in INSTRUCTIONS)


def test_length_is_a_loss_only_where_the_change_is_large_and_clear():
    assert losses(pairs(80, 4)) == losses(pairs(40, 80)) == [("length", None)]
    assert losses(pairs(80, 70)) == losses(pairs(0, 0)) == losses(pairs(80, 4, count=3)) == []
    assert losses(pairs(80, 80, count=60) + pairs(80, 4, lang="zh")) == [("length", "zh")]


def test_instructions_and_divergence_can_be_losses():
    def kept(lost, gained):
        outcomes = [(True, False)] * lost + [(False, True)] * gained + [(True, True)] * 10
        return [GuardReply(prompt="", lang="en", base="", tuned="", base_kept=a, tuned_kept=b) for a, b in outcomes]

    def moved(nats):
        return [reply.model_copy(update={"kl": 50 * nats, "kl_tokens": 50}) for reply in pairs(50, 50)]

    assert losses(kept(12, 1)) == [("instructions", None)]
    assert losses(moved(0.5)) == [("kl", None)]
    assert losses(kept(5, 3)) == losses(kept(1, 12)) == losses(moved(0.02)) == []


def test_served_models_get_no_kl_and_a_repeat_asks_nothing(cli, tmp_path):
    with ScriptedServer(chatty) as server:
        arguments = ("guard", server.spec("base"), server.spec("terse"), "--out", tmp_path / "guard")
        assert cli(*arguments, "--dry-run").code == 0
        assert not server.requests
        shown = cli(*arguments)
        asked = len(server.requests)
        result = json.loads(cli(*arguments, "--json", "--trust-cache").out)
    assert shown.out.startswith("The tuned model is worse than its base.\nReplies to ordinary prompts")
    assert "no KL divergence" in shown.out
    assert (result["kl"], result["length"]["tuned"], "zh" in result["languages"]) == (None, 1, True)
    assert len(server.requests) == asked


def test_a_failed_request_leaves_its_prompt_out_and_exits_3(cli, tmp_path):
    with ScriptedServer(lambda model, prompt: status(400) if "volcanoes" in prompt else "fine") as server:
        shown = cli("guard", server.spec("a"), server.spec("b"), "--out", tmp_path / "guard", "--guard-limit", 4)
    assert shown.code == 3
    assert Guard(tmp_path / "guard").result.length.prompts == 3


def test_kl_is_that_of_the_two_models_along_the_bases_replies(tmp_path):
    base, tuned = (save_tiny_model(tmp_path / str(seed), seed=seed) for seed in (0, 1))
    how = {"guard_limit": 2, "guard_max_tokens": 6, "session": Session(dtype="float32")}
    reply = next(guard(base, tuned, tmp_path / "guard", **how).replies())

    turns = [Message(role="user", content=reply.prompt), Message(role="assistant", content=reply.base)]
    [[example]] = Chat.load(base).examples([turns])
    ids = torch.tensor([example.ids[: len(example.ids) - 1 - reply.base_cut_off]])
    p, q = (
        AutoModelForCausalLM.from_pretrained(model)(ids).logits[0, -reply.kl_tokens :].log_softmax(-1)
        for model in (base, tuned)
    )
    assert reply.kl_tokens == sum(example.targets) - reply.base_cut_off
    assert reply.kl == pytest.approx((p.exp() * (p - q)).sum().item(), rel=1e-4)
    assert guard(base, base, tmp_path / "same", **how).result.kl["value"] == 0


def test_runs_find_their_guards_in_a_study_or_by_name(tmp_path, cli):
    corpus = sum_corpus(tmp_path / "corpus", test=2)
    with ScriptedServer(chatty) as server:
        base, terse = (evaluate(corpus, server.spec(name), tmp_path / "runs" / name) for name in ("base", "terse"))
        guard(server.spec("base"), server.spec("terse"), tmp_path / "guards" / "terse", guard_limit=8)
        other = guard(server.spec("terse"), server.spec("base"), tmp_path / "other", guard_limit=1)
    [found] = guards_of([base, terse])
    assert (found.base, found.tuned) == (0, 1)
    assert found.guard.result.losses[0].sentence.startswith("replies")
    assert "Check for forgetting in “terse”: worse. Replies" in cli("compare", base.path, terse.path).out
    assert [each.tuned for each in guards_of([base, terse], [other])] == [0, 1]
    with pytest.raises(InputError, match="none of the runs"):
        guards_of([terse], [other])


def test_prompts_are_read_from_text_or_json_lines(tmp_path):
    (tmp_path / "a.TXT").write_text("\ufeffHello there\r\n\r\n你好\r\nhello there\r\n", "utf-8")
    rows = [{"prompt": "One"}, {"messages": [{"role": "system", "content": "x"}, {"role": "user", "content": "Two"}]}]
    (tmp_path / "b.jsonl").write_text("\n".join(map(json.dumps, rows)))
    (tmp_path / "c.jsonl").write_text("Hello there")
    assert len(read_prompts(tmp_path / "a.TXT", "--flag")) == 2
    assert read_prompts(tmp_path / "b.jsonl", "--flag") == ["One", "Two"]
    with pytest.raises(InputError, match=r"line 1.*\.txt"):
        read_prompts(tmp_path / "c.jsonl", "--flag")
