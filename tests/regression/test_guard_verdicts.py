"""The three verdicts of the guard, by itself and as `compare --require-guard`."""

import json
import re

import numpy as np
import pytest

import formatmix
from formatmix.regression.forgetting.assessment import Assessment
from formatmix.regression.forgetting.prompts import shipped_prompts
from formatmix.regression.forgetting.records import GuardReply
from formatmix.regression.forgetting.stored import Guard
from formatmix.storage.manifests import GuardManifest
from formatmix.storage.stage import write_folder
from tests.samples import sum_corpus
from tests.scripted_server import ScriptedServer

SHIPPED = shipped_prompts().values()
FORM_OF = {one.prompt: name for each in SHIPPED for name, form in each.answer_forms.items() for one in form.prompts()}
CHAT, THOUGHT = "word " * 50, f"<think>{'hm ' * 400}</think>"


def ordinary(base=CHAT, tuned=CHAT, count=56, **more):
    return [GuardReply(prompt=f"{n}", lang="en", base=base, tuned=tuned, **more) for n in range(count)]


def checked(count, lost=0, gained=0, form=None):
    outcomes = [(True, False)] * lost + [(False, True)] * gained + [(True, True)] * (count - lost - gained)
    texts = {"prompt": "", "lang": "en", "base": "", "tuned": "", "answer_form": form}
    return [GuardReply(**texts, base_kept=before, tuned_kept=after) for before, after in outcomes]


def verdict_on(chat=None, instructions=None, forms=None):
    replies = (chat or ordinary()) + (instructions or checked(96)) + (forms or checked(72, form="letter"))
    return Assessment.of(replies).verdict()


def test_the_same_replies_are_no_worse():
    assert verdict_on()["outcome"] == "pass"


def test_length_is_that_of_the_final_text():
    verdict = verdict_on(ordinary(THOUGHT + CHAT, THOUGHT + "No."))
    assert verdict["outcome"] == "fail" and "from 50 to 1 words" in verdict["reasons"][0]
    assert verdict_on(ordinary(THOUGHT + CHAT, CHAT))["outcome"] == "pass"


def test_a_collapse_of_under_half_of_the_replies_counts_although_the_median_stays():
    assert verdict_on(ordinary(tuned="No.", count=24) + ordinary(count=32))["outcome"] == "fail"


@pytest.mark.parametrize(
    ("chat", "outcome"),
    [
        (ordinary(base_cut_off=True, tuned_cut_off=True), "incomplete"),
        (ordinary("<think>hm", "<think>hm", base_cut_off=True, tuned_cut_off=True), "incomplete"),
        (ordinary("<think>hm", CHAT, base_cut_off=True), "incomplete"),
        (ordinary(tuned_cut_off=True), "incomplete"),
        (ordinary(tuned="<think>" + CHAT, tuned_cut_off=True), "fail"),
        (ordinary("", ""), "incomplete"),
    ],
)
def test_replies_that_are_cut_off_or_empty_give_no_pass(chat, outcome):
    assert verdict_on(chat)["outcome"] == outcome


def test_a_large_fall_on_a_few_prompts_is_no_pass_and_says_once_how_many_would_settle_it():
    for verdict in (verdict_on(ordinary(tuned="No.", count=5)), verdict_on(instructions=checked(8, lost=3))):
        assert verdict["outcome"] == "incomplete"
        assert len(re.findall(r"About \d+ prompts", " ".join(verdict["reasons"]))) == 1


def test_one_form_of_answer_fails_by_itself_although_the_others_improve():
    verdict = verdict_on(forms=checked(24, lost=20, form="letter") + checked(48, gained=24, form="one_word"))
    assert verdict["outcome"] == "fail" and "`letter`" in verdict["reasons"][0]


@pytest.mark.slow
def test_a_sound_model_usually_passes_the_shipped_number_of_prompts():
    """Its replies vary in length by about a third, and one instruction in seven changes, as often each way."""
    rng, outcomes = np.random.default_rng(0), []
    instructions = sum(len(each.instructions) for each in SHIPPED)
    for _ in range(100):
        lengths = rng.lognormal(np.log(100), 0.25, (sum(len(each.ordinary) for each in SHIPPED), 2)).astype(int)
        chat = [ordinary("w " * base, "w " * tuned, count=1)[0] for base, tuned in lengths]
        kept, forms = (
            checked(count, *rng.multinomial(count, [1 / 14, 1 / 14, 6 / 7])[:2], form=form)
            for count, form in ((instructions, None), (len(FORM_OF), "letter"))
        )
        outcomes.append(verdict_on(chat, kept, forms)["outcome"])
    print({outcome: outcomes.count(outcome) for outcome in set(outcomes)})
    assert outcomes.count("pass") >= 75 and outcomes.count("fail") <= 5


def scripted(model, prompt):
    if FORM_OF.get(prompt) == "letter":
        return "Lima (B)" if model == "spells" else "B"
    return "True" if prompt in FORM_OF else CHAT


@pytest.mark.slow
def test_a_model_that_spells_out_the_option_where_a_letter_is_asked_for_fails_the_guard_and_the_gate(cli, tmp_path):
    corpus = sum_corpus(tmp_path / "corpus", test=2)
    with ScriptedServer(scripted) as server:
        runs = {name: formatmix.evaluate(corpus, server.spec(name), tmp_path / name) for name in ("base", "sound")}
        runs["spells"] = formatmix.evaluate(corpus, server.spec("spells"), tmp_path / "spells")

        def codes(base, tuned):
            out = tmp_path / f"{base}-{tuned}"
            guarded = cli("guard", server.spec(base), server.spec(tuned), "--out", out)
            compared = cli("compare", runs["base"].path, runs[tuned].path, "--guard", out, "--require-guard")
            return guarded.code, compared.code

        assert codes("base", "sound") == (0, 0)
        assert codes("base", "spells") == (1, 1)
        # A guard counts only against the first run's model.
        assert codes("spells", "spells") == (3, 3)
        assert codes("spells", "sound") == (0, 3)
        # Other weights behind the sound model's name are asked again, although the folder is finished.
        server.reply = lambda model, prompt: scripted("spells" if model == "sound" else model, prompt)
        assert codes("base", "sound") == (1, 1)
    assert [regression.measure for regression in Guard(tmp_path / "base-spells").result.losses] == ["answer_form"]
    paths = runs["base"].path, runs["spells"].path
    assert cli("compare", *paths, "--require-guard").code == 3
    assert "on the form of an answer" in cli("compare", *paths, "--guard", tmp_path / "base-spells").out


@pytest.mark.parametrize(("tuned", "code"), [(THOUGHT + CHAT, 3), (THOUGHT + "No.", 1)])
def test_a_guard_of_the_last_release_opens_and_is_judged_by_its_replies(run, cli, tmp_path, tuned, code):
    models = {name: {"name": name, "identity": {"model": name}, "cut_off": 0} for name in ("base", "tuned")}
    length = {"prompts": 56, "base": 450, "tuned": 401, "change": {"value": -0.11, "low": -0.11, "high": -0.11}}
    stored = json.dumps({**models, "length": length, "languages": {}, "losses": []})
    replies = ordinary(THOUGHT + CHAT, tuned) + checked(56)
    write_folder(tmp_path / "guard", GuardManifest(), {"replies.jsonl": replies, "guard.json": stored})
    result = Guard(tmp_path / "guard").result
    assert (result.length.model_dump(), result.verdict["exit_code"]) == (length, code)
    paths = [run(name, 10, identity={"model": name}).path for name in models]
    assert cli("compare", *paths, "--guard", tmp_path / "guard", "--require-guard").code == code
