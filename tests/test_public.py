"""A program that follows the manual must keep working.

The tables pin what the manual shows, and nothing more. Change an entry only with an upgrade step in `CHANGELOG.md`.
"""

import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest

import formatmix

ROOT = Path(__file__).parents[1]

SIGNATURES = {
    "Corpus": "(path)",
    "EvaluationCallback": "(trainer, corpus, *, name='formatmix', session=None, **settings)",
    "Layout": (
        "(*, question_column=None, option_columns=None, distractor_columns=None, answer_column=None, "
        "answer_as=None, subject_column=None, group_by=None, encoding=None, passage_column=None)"
    ),
    "Mix": "(path)",
    "Recipe": (
        "(*, learning_rate=None, epochs=1, batch_size=None, rank=16, max_length=None, micro_batch_tokens=None, "
        "activation_checkpointing=False, parallel='ddp', checkpoint_seconds=60, row_weight='sqrt', "
        "full=False, seed=0, dtype=None)"
    ),
    "Run": "(path)",
    "Scorer": "(corpus, **settings)",
    "Session": (
        "(config=None, *, fresh=False, max_calls=None, max_cost=None, device=None, dtype=None, ray=None, "
        "engine=None, engine_args=None, tensor_parallel=None, data_parallel=None, reasoning_parser=None, "
        "batch=False)"
    ),
    "adopt": "(folder)",
    "agreement_reward": "(completions, ground_truth, item_id, **columns)",
    "audit": "(folder, out=None, *, size=None, seed=None)",
    "augment": "(file, out, *, session=None)",
    "build": (
        "(sources, out, *, pool=(), test=(), test_fraction=0.2, limit=None, seed=0, expand=None, quorum=None, "
        "prompts=None, layout=Layout(), session=None, overwrite=False, pool_writes_all=False, keep_all=False)"
    ),
    "compare": "(runs, *, all_pairs=False, guard=(), max_drop=None, max_format_drop=None, require_guard=False)",
    "evaluate": (
        "(corpus, model, out, *, split='test', judges=(), judge_all=False, max_tokens=None, lazy=False, "
        "as_is=False, layout=Layout(), prompts=None, session=None, tokenizer=None, overwrite=False, system=None, "
        "shots=0, reason=False, instructions=None, thinking=None, temperature=None, samples=1, step=None)"
    ),
    "evaluate_log": (
        "(corpus, log, out, *, split=None, judges=(), judge_all=False, prompts=None, session=None, overwrite=False)"
    ),
    "export": "(source, to, out, *, split='test', overwrite=False)",
    "gate": (
        "(base, model, out, *, tokenizer=None, session=None, overwrite=False, max_drop=0.02, seed=0, corpus=None)"
    ),
    "grade": "(source, *, judges=(), judge_all=False, prompts=None, session=None)",
    "guard": (
        "(base, tuned, out, *, session=None, overwrite=False, guard_prompts=None, guard_limit=None, "
        "guard_max_tokens=None, thinking=None)"
    ),
    "import_items": "(sources, out=None, *, layout=Layout())",
    "mix": (
        "(corpus, strategy, out, *, fraction=None, base=None, match=None, match_tokens=None, paraphrases=3, "
        "blend=None, blend_ratio=0.5, seed=0, session=None, target_maker=None, overwrite=False, targets=None, "
        "target_samples=2, replay_ratio=None, replay_prompts=None, replay_max_tokens=None, model=None, "
        "max_tokens=None, thinking=None)"
    ),
    "register_format": "(format, *, instructions, write, description='')",
    "report": "(runs, out, *, labels=(), guard=())",
    "run": "(sources=(), *, out, config=None, session=None, **settings)",
    "screen": (
        "(sources, *, pool=(), quorum=None, prompts=None, layout=Layout(), session=None, pool_writes_all=False)"
    ),
    "strict_reward": "(completions, ground_truth, **columns)",
    "train": (
        "(mix, model, out, *, full=False, seed=0, recipe=Recipe(), session=None, overwrite=False, thinking=None)"
    ),
}

MEMBERS = {
    "Corpus": "items manifest path rejected to_pandas to_polars variants",
    "Mix": "manifest path rows",
    "Run": "items manifest metrics path responses to_pandas to_polars variants",
    "Scorer": "figures is_right_by_rules",
    "Session": "serving",
    "audit": "drop remove_checker rename_checker serve summary",
}

FLAGS = {
    "run": (
        "activation-checkpointing answer-as answer-column arms batch batch-size blend blend-ratio "
        "checkpoint-seconds config data-parallel device distractor-columns dry-run dtype encoding engine "
        "engine-args epochs expand fraction fresh full group-by guard-limit guard-max-tokens guard-prompts "
        "instructions judge judge-all keep-all lazy learning-rate limit match-tokens max-calls max-cost max-length"
        " max-tokens micro-batch-tokens model no-thinking option-columns out overwrite parallel paraphrases "
        "passage-column pool pool-writes-all processes prompts question-column quorum rank ray reason "
        "reasoning-parser replay-max-tokens replay-prompts replay-ratio row-weight samples seed seeds shots "
        "subject-column system target-samples targets temperature tensor-parallel test test-fraction thinking "
        "transfer"
    ),
    "import": (
        "answer-as answer-column distractor-columns encoding group-by option-columns out passage-column "
        "question-column subject-column"
    ),
    "screen": (
        "answer-as answer-column batch config data-parallel device distractor-columns dry-run dtype encoding "
        "engine engine-args fresh group-by max-calls max-cost option-columns passage-column pool pool-writes-all "
        "prompts question-column quorum ray reasoning-parser subject-column tensor-parallel"
    ),
    "build": (
        "answer-as answer-column batch config data-parallel device distractor-columns dry-run dtype encoding "
        "engine engine-args expand fresh group-by keep-all limit max-calls max-cost option-columns out overwrite "
        "passage-column pool pool-writes-all prompts question-column quorum ray reasoning-parser seed "
        "subject-column tensor-parallel test test-fraction"
    ),
    "eval": (
        "answer-as answer-column as-is batch config data-parallel device distractor-columns dry-run dtype encoding"
        " engine engine-args fresh from-log group-by instructions judge judge-all lazy max-calls max-cost "
        "max-tokens model no-thinking option-columns out overwrite passage-column prompts question-column ray "
        "reason reasoning-parser samples shots split step subject-column system temperature tensor-parallel "
        "thinking"
    ),
    "grade": (
        "batch config data-parallel device dry-run dtype engine engine-args fresh judge judge-all max-calls "
        "max-cost prompts ray reasoning-parser tensor-parallel"
    ),
    "mix": (
        "base batch blend blend-ratio config data-parallel device dry-run dtype engine engine-args fraction fresh "
        "match match-tokens max-calls max-cost max-tokens model no-thinking out overwrite paraphrases ray "
        "reasoning-parser replay-max-tokens replay-prompts replay-ratio seed strategy target-samples targets "
        "tensor-parallel thinking"
    ),
    "train": (
        "activation-checkpointing batch-size checkpoint-seconds config device dtype epochs full learning-rate "
        "max-length micro-batch-tokens model no-thinking out overwrite parallel rank row-weight seed thinking"
    ),
    "compare": "all-pairs guard json max-drop max-format-drop require-guard",
    "report": "guard label out",
    "audit": "corpus drop json open out port remove rename seed size summary",
    "export": "out overwrite split to",
    "guard": (
        "batch config data-parallel device dry-run dtype engine engine-args fresh guard-limit guard-max-tokens "
        "guard-prompts json max-calls max-cost no-thinking out overwrite ray reasoning-parser tensor-parallel "
        "thinking"
    ),
    "gate": (
        "batch config corpus data-parallel device dry-run dtype engine engine-args fresh json max-calls max-cost "
        "max-drop model out overwrite ray reasoning-parser seed tensor-parallel"
    ),
    "adopt": "",
}


def parameters(function):
    return inspect.signature(function).parameters


@pytest.mark.parametrize("name", SIGNATURES)
def test_a_released_call_still_binds_with_the_same_defaults(name):
    groups = {"Layout": formatmix.Layout, "Recipe": formatmix.Recipe}
    released = parameters(eval(f"lambda {SIGNATURES[name][1:-1]}: None", groups))
    now = parameters(getattr(formatmix, name))
    for place, old in enumerate(released.values()):
        assert (now[old.name].kind, now[old.name].default) == (old.kind, old.default), old.name
        assert old.kind != old.POSITIONAL_OR_KEYWORD or list(now)[place] == old.name
    added = [new for new in now.values() if new.name not in released and new.kind != new.VAR_KEYWORD]
    assert [new.name for new in added if new.default is new.empty] == []


def test_no_public_name_is_removed():
    assert set(formatmix.__all__) >= {*SIGNATURES, "FormatmixError", "IncompleteError", "InputError"}


@pytest.mark.parametrize("name", MEMBERS)
def test_the_members_that_the_manual_names(name, tmp_path):
    stored = ROOT / "tests" / "stored" / "91d65e0"
    particular = {"Scorer": [stored / "corpus"], "Session": [], "audit": [stored / "corpus", tmp_path / "audit"]}
    arguments = particular.get(name, [stored / name.lower()])
    assert set(MEMBERS[name].split()) <= set(dir(getattr(formatmix, name)(*arguments)))


def test_no_name_is_pinned_that_the_manual_does_not_show():
    manual = " ".join(page.read_text() for page in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")))
    shown = set(re.findall(r"\w+", manual))
    names = {*SIGNATURES, *" ".join(MEMBERS.values()).split()}
    assert names - shown == set()


def test_public_functions_give_their_arguments_result_and_an_example():
    functions = filter(inspect.isfunction, (getattr(formatmix, name) for name in formatmix.__all__))
    parts = ("Args:", "Returns:", "Example:")
    assert [one.__name__ for one in functions if not all(part in one.__doc__ for part in parts)] == []


@pytest.mark.parametrize("command", FLAGS)
def test_the_flags(cli, command, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    assert set(FLAGS[command].split()) <= set(re.findall(r"--([a-z][a-z-]+)", cli(command, "--help").out))


@pytest.mark.slow
def test_no_command_loads_torch_for_its_help_and_no_module_hides_a_function():
    program = f"""
import sys, formatmix, formatmix.cli
for command in [[], *([name] for name in {list(FLAGS)})]:
    formatmix.cli.dispatch([*command, "--help"])
assert all(callable(getattr(formatmix, name)) for name in formatmix.__all__)
assert not {{"torch", "transformers"}} & set(sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
