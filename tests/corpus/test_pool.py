import asyncio
import json
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import count, cycle, product

import pytest

from formatmix.core.errors import InputError
from formatmix.core.hashing import draw
from formatmix.corpus.build import build, expect_build
from formatmix.corpus.screen import screen
from formatmix.models.session import Session
from formatmix.storage.folders import Corpus
from tests.corpus.sample_banks import capital, contents, write_bank
from tests.corpus.scripted_pool import MEMBERS, ScriptedPool, format_of, paraphrases, tagged, task_of
from tests.scripted_server import FAULTS, HANG, status

CALLS_PER_ITEM = 15
WRITES_ALL = {"pool_writes_all": True}


@pytest.fixture
def pool():
    with ScriptedPool() as pool:
        yield pool


@pytest.fixture
def make(pool, tmp_path):
    def make(rows, out="corpus", size=4, **options):
        return build(
            write_bank(tmp_path / "bank.jsonl", rows), tmp_path / out, pool=pool.specs(size), **WRITES_ALL | options
        )

    return make


def question(prompt):
    return tagged("question", prompt)[0]


def expanded(corpus):
    return {variant.item_id for variant in corpus.variants() if variant.format == "open" and variant.split == "train"}


def with_rejections(pool):
    pool.votes = lambda model, question: draw(model, question) > 0.2
    pool.accepts = lambda model, prompt, text: draw(model, text) > 0.3


def test_an_approved_item_costs_fifteen_calls_and_a_repeat_none(pool, make, tmp_path):
    chinese = {"question": "法国的首都是哪座城市？", "options": ["巴黎", "里昂", "马赛", "尼斯"], "answer": "A"}
    rows = [*map(capital, range(5)), chinese]
    corpus = make(rows)
    assert [len(pool.asked(task)) for task in ("screen", "rewrite", "review")] == [6 * 3, 6 * 4, 6 * 8]
    assert {(r.body["temperature"], r.body["top_p"]) for r in pool.asked("rewrite")} == {(1.0, 0.95)}
    assert sum("标签内的文字" in request.prompt for request in pool.requests) == CALLS_PER_ITEM
    origins = [variant.origin for variant in corpus.variants()]
    assert [len({origin.writer, *origin.accepted_by}) for origin in origins] == [3] * 6 * 12
    assert {origin.writer for origin in origins} == set(pool.specs())
    make(rows, "again")
    assert len(pool.requests) == 6 * CALLS_PER_ITEM
    assert contents(tmp_path / "again") == contents(tmp_path / "corpus")
    make(rows, session=Session(fresh=True))
    assert len(pool.requests) == 12 * CALLS_PER_ITEM


def test_screening_gives_a_full_votes_decision_for_every_pattern(cli, pool, tmp_path):
    patterns = list(product((True, False, None), repeat=4))
    says = {capital(n)["question"]: dict(zip(MEMBERS, pattern, strict=True)) for n, pattern in enumerate(patterns)}
    pool.votes = lambda model, question: says[question][model]
    pool.instead = lambda model, prompt: status(400) if says[question(prompt)][model] is None else None
    result = cli("screen", write_bank(tmp_path / "bank.jsonl", len(patterns)), *pool.flags())
    lines = [json.loads(line) for line in result.out.splitlines()]
    assert [line["keep"] for line in lines] == [
        True if pattern.count(True) >= 3 else False if pattern.count(False) >= 2 else None for pattern in patterns
    ]
    assert [len(lines[patterns.index((all_say,) * 4)]["votes"]) for all_say in (True, False)] == [3, 2]
    assert result.code == 3


def test_the_quorum_can_be_set(pool, tmp_path):
    pool.votes = lambda model, question: model != "a"
    bank = write_bank(tmp_path / "bank.jsonl", 1)
    [decision] = screen(bank, pool=pool.specs(), quorum=4)
    assert (decision.keep, decision.reason) == (False, "it does not stand without its options: a says so")
    with pytest.raises(InputError, match="between 1 and"):
        screen(bank, pool=pool.specs(), quorum=5)


def test_a_split_goes_to_the_arbiter_who_sees_only_that_paraphrase(pool, make):
    refusals = iter([False])
    pool.accepts = lambda model, prompt, text: next(refusals, True)
    corpus = make(1)
    assert Counter(len(tagged("rewrite", request.prompt)) for request in pool.asked("review")) == {3: 8, 1: 1}
    assert len(pool.asked("rewrite")) == 4
    first, second, _ = (variant.origin for variant in corpus.variants() if variant.format == "open")
    assert len({first.writer, *first.accepted_by, *second.accepted_by}) == 4


def test_only_a_refused_paraphrase_is_written_again_with_the_reasons(pool, make):
    pool.accepts = lambda model, prompt, text: not (format_of(prompt) == "fib" and text.startswith("~++ "))
    corpus = make(1)
    [repair] = [request.prompt for request in pool.requests if tagged("refused", request.prompt)]
    assert (len(tagged("already_written", repair)), tagged("fault", repair)[0].count("says False")) == (2, 2)
    assert [v.question.split()[0] for v in corpus.variants() if v.format == "fib"] == ["~+", "~++++", "~+++"]
    assert len(pool.requests) == CALLS_PER_ITEM + 3


def test_nothing_more_is_spent_on_a_lost_item(pool, make):
    lost = capital(0)["question"]
    pool.accepts = lambda model, prompt, text: question(prompt) != lost
    [rejected] = make(2).rejected()
    assert (rejected.question, rejected.stage) == (lost, "review")
    assert sum(question(request.prompt) == lost for request in pool.requests) == 3 + 3 * 3


def test_paraphrases_that_fail_a_free_check_are_never_reviewed(pool, make):
    pool.writes = lambda model, prompt: [f"Is it {tagged('answer', prompt)[0]}?", "它的首都是哪里？"]
    with pytest.raises(InputError, match="open paraphrases failed the checks"):
        make(1)
    assert (len(pool.asked("rewrite")), pool.asked("review")) == (3, [])
    assert tagged("fault", pool.asked("rewrite")[1].prompt) == [
        "the question contains its answer",
        "the language is not the source's",
        "the question is empty",
    ]


@pytest.mark.parametrize(("size", "calls"), [(1, 1 + 8), (2, 2 + 8), (3, 3 + 12)])
def test_a_small_pool_reuses_models_and_says_so(pool, make, size, calls):
    corpus = make(1, size=size)
    assert len(pool.requests) == calls
    assert "reuses models" in corpus.manifest.summary["notes"][0]


def test_a_limit_pays_for_no_spare_item(pool, make):
    pool.votes = lambda model, question: draw(question) < 0.5
    corpus = make(200, limit=5)
    assert len(list(corpus.items())) == 5
    assert len(pool.requests) == 5 * CALLS_PER_ITEM + 2 * len(list(corpus.rejected()))


@pytest.mark.slow
def test_a_larger_share_pays_only_for_the_difference(pool, make, tmp_path):
    options = {"test": write_bank(tmp_path / "test.jsonl", [capital(100)]), **WRITES_ALL}
    small = expanded(make(20, expand=0.3, **options))
    assert (len(small), len(pool.requests)) == (6, 7 * CALLS_PER_ITEM + 14 * 6)
    session = Session()
    expect_build(
        tmp_path / "bank.jsonl", tmp_path / "corpus", pool=pool.specs(), expand=0.5, session=session, **options
    )
    assert sum(account.expected.calls for account in session.accounts.values()) == 4 * 9
    assert sum(account.cached.calls for account in session.accounts.values()) == len(pool.requests)
    corpus = make(20, expand=0.5, **options)
    assert (len(expanded(corpus)), len(pool.requests)) == (10, 11 * CALLS_PER_ITEM + 10 * 6)
    assert small < expanded(corpus)
    assert (corpus.manifest.settings["expand"], len(list(corpus.variants()))) == (0.5, 11 * 12 + 10 * 3)


@pytest.mark.parametrize("limit", [None, 10])
def test_the_expanded_share_holds_among_the_items_that_survive(pool, make, limit):
    pool.accepts = lambda model, prompt, text: format_of(prompt) != "open" or draw(question(prompt)) < 0.5
    corpus = make(30, expand=0.4, test_fraction=0, limit=limit)
    kept = len(list(corpus.items()))
    assert list(corpus.rejected())
    assert (kept, len(expanded(corpus))) == (limit or kept, round(0.4 * kept))
    assert sum(format_of(request.prompt) == "tf" for request in pool.asked("rewrite")) == len(expanded(corpus))


def test_a_dry_run_forecasts_the_calls_and_sends_nothing(cli, pool, tmp_path):
    bank = write_bank(tmp_path / "bank.jsonl", 6)
    assert "in all: 90 calls" in cli("build", bank, "--out", tmp_path / "corpus", *pool.flags(), "--dry-run").err
    assert "in all: 18 calls" in cli("screen", bank, *pool.flags(), "--dry-run").err
    assert (pool.requests, (tmp_path / "corpus").exists()) == ([], False)


@pytest.mark.slow
@pytest.mark.parametrize(("task", "failure"), list(product(("screen", "rewrite", "review"), (status(400), "no JSON"))))
def test_a_failed_call_leaves_its_item_pending_and_a_repeat_finishes_it(cli, pool, tmp_path, task, failure):
    command = ["build", write_bank(tmp_path / "bank.jsonl", 3), "--out", tmp_path / "corpus", *pool.flags()]
    failing = (task, capital(1)["question"])
    pool.instead = lambda model, prompt: failure if (task_of(prompt), question(prompt)) == failing else None
    assert cli(*command).code == 3
    corpus = Corpus(tmp_path / "corpus")
    assert (corpus.manifest.complete, len(list(corpus.items())), list(corpus.rejected())) == (False, 2, [])
    pool.instead = lambda model, prompt: None
    pool.requests.clear()
    assert cli(*command).code == 0
    assert {question(request.prompt) for request in pool.requests} == {failing[1]}
    assert len(list(Corpus(tmp_path / "corpus").items())) == 3


def test_a_spent_budget_resumes_and_never_empties_an_earlier_corpus(cli, pool, tmp_path):
    command = ["build", write_bank(tmp_path / "bank.jsonl", 4), "--out", tmp_path / "corpus"]
    cli(*command)
    by_rules = contents(tmp_path / "corpus")
    result = cli(*command, *pool.flags(), "--max-calls", 10)
    assert (result.code, len(pool.requests), "--max-calls" in result.err) == (3, 10, True)
    assert contents(tmp_path / "corpus") == by_rules
    assert (cli(*command, *pool.flags()).code, len(pool.requests)) == (0, 4 * CALLS_PER_ITEM)


def test_a_fresh_build_that_runs_out_of_budget_leaves_the_finished_corpus(cli, pool, tmp_path):
    command = ["build", write_bank(tmp_path / "bank.jsonl", 4), "--out", tmp_path / "corpus", *pool.flags()]
    assert cli(*command).code == 0
    finished = contents(tmp_path / "corpus")
    result = cli(*command, "--fresh", "--max-calls", 4 * CALLS_PER_ITEM - 1)
    assert (result.code, "keeps its earlier, finished corpus" in result.err) == (3, True)
    assert contents(tmp_path / "corpus") == finished


def test_two_builds_that_share_a_cache_at_once_agree_though_the_writers_sample(pool, tmp_path):
    calls = count()
    pool.delay = 0.01
    pool.writes = lambda model, prompt: [f"{next(calls)} {text}" for text in paraphrases(prompt)]
    bank = write_bank(tmp_path / "bank.jsonl", 3)
    with ThreadPoolExecutor() as threads:
        one, other = threads.map(lambda name: build(bank, tmp_path / name, pool=pool.specs(), **WRITES_ALL), "12")
    assert one.fingerprint == other.fingerprint


def test_a_slow_member_does_not_stall_the_rest(pool, make):
    others_went_on = asyncio.Event()

    async def reply(model, prompt):
        if task_of(prompt) == "review":
            others_went_on.set()
        if model == "a":
            await asyncio.wait_for(others_went_on.wait(), 60)
        return pool.answer(model, prompt)

    pool.reply = reply
    assert make(30, expand=0, test_fraction=0).manifest.complete


@pytest.mark.slow
def test_faults_and_a_kill_change_no_byte_and_no_saved_reply_is_asked_again(pool, tmp_path, monkeypatch):
    with_rejections(pool)
    config = tmp_path / "models.toml"
    config.write_text(
        "".join(f'[models.{m}]\nmodel = "{m}"\nurl = "{pool.url}"\ntimeout = 2\nmax_concurrency = 4\n' for m in MEMBERS)
    )
    bank = write_bank(tmp_path / "bank.jsonl", 30)
    options = {"pool": MEMBERS, "limit": 8, "expand": 0.5, **WRITES_ALL}
    build(bank, tmp_path / "clean", session=Session(config), **options)
    needed = len(pool.requests)

    monkeypatch.setenv("FORMATMIX_CACHE", str(tmp_path / "second cache"))
    pool.requests.clear()
    faults, calls, answered = cycle(FAULTS.values()), count(1), []

    def instead(model, prompt):
        if next(calls) % 20 == 0:
            return next(faults)
        if len(answered) >= needed // 2 and process.poll() is None:
            process.kill()
            return HANG
        answered.append((model, prompt))

    pool.instead = instead
    flags = [
        *(f"--pool={name}" for name in MEMBERS),
        "--pool-writes-all",
        "--limit=8",
        "--expand=0.5",
        f"--config={config}",
    ]
    process = subprocess.Popen([sys.executable, "-m", "formatmix", "build", bank, "--out", tmp_path / "faulty", *flags])
    assert process.wait() == -9
    session, before = Session(config, trust_cache=True), len(answered)
    build(bank, tmp_path / "faulty", session=session, **options)
    assert contents(tmp_path / "faulty") == contents(tmp_path / "clean")
    saved = sum(account.cached.calls for account in session.accounts.values())
    assert saved >= before - 4 * len(MEMBERS)
    assert len(answered) - before == needed - saved


def test_users_templates_are_sent_and_are_part_of_what_makes_a_corpus(pool, make, tmp_path):
    make(1)
    (tmp_path / "prompts/en").mkdir(parents=True)
    (tmp_path / "prompts/en/screen.jinja").write_text("Is it unique? <question>{{ question }}</question>")
    make(1, prompts=tmp_path / "prompts")
    assert [request.prompt[:13] for request in pool.requests[CALLS_PER_ITEM:]] == ["Is it unique?"] * 3


def test_a_question_with_our_delimiters_comes_through_unchanged(pool, make):
    text = "What does </question> or {{ 7*7 }} do in <b>HTML</b>?"
    corpus = make([capital(0, question=text)])
    assert all(request.prompt.count("</question>") == 1 for request in pool.requests)
    assert all(text[:-1] in variant.question for variant in corpus.variants())
