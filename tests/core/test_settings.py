"""Every setting can be given by flag, by TOML key and by keyword, and comes back from the recorded command."""

import json
import shlex
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Literal, get_args, get_origin

import pytest

import formatmix
from formatmix.cli import dispatch
from formatmix.core.settings import flag_name, members, recorded, settings_of, with_values
from formatmix.corpus.settings import BuildSettings
from formatmix.evaluation.asking import Asking
from formatmix.evaluation.questions import Questions
from formatmix.evaluation.settings import AskingSettings, EvalSettings
from formatmix.mixing.settings import MixSettings
from formatmix.storage.commands import repeat_command
from formatmix.study.settings import Study, command_of, study_of
from formatmix.training.job import TrainSettings
from tests.corpus.sample_banks import write_bank
from tests.samples import sum_corpus
from tests.scripted_server import ScriptedServer

# Settings that take only certain values, or need another beside them.
PARTICULAR = {
    "arms": {"arms": ["full", "matched"]},
    "dtype": {"dtype": "bfloat16"},
    "expand": {"expand": 0.5, "arms": ["random"]},
    "judge_all": {"judge_all": True, "judges": ["j@http://127.0.0.1:1/v1"]},
    "paraphrases": {"paraphrases": 2},
    "replay_prompts": {"replay_prompts": "other", "model": "other"},
    "replay_ratio": {"replay_ratio": 0.125, "model": "other"},
    "report_to": {"report_to": ["tensorboard"]},
    "system": {"system": "- Say 'hi', and {nothing} $else.\n请简短。"},
    "thinking": {"thinking": False},
}
STAGES = {
    "build": (BuildSettings, ["bank.csv"]),
    "eval": (EvalSettings, ["corpus", "--model", "m"]),
    "mix": (MixSettings, ["corpus", "--strategy", "full"]),
    "train": (TrainSettings, ["mix", "--model", "m"]),
}


def another(hint, default):
    if get_origin(hint) is Literal:
        return next(value for value in reversed(get_args(hint)) if value != default)
    if get_origin(hint) is tuple:
        return [another(get_args(hint)[0], None)]
    if get_args(hint):
        return another(get_args(hint)[0], default)
    return {bool: not default, int: 7, float: 0.125, str: "other", Path: "other"}[hint]


def cases(kind):
    names = members(kind)
    for declared, default, _ in names.values():
        given = PARTICULAR.get(declared.name) or {declared.name: another(declared.type, default)}
        if declared.name not in ("config", "sources"):
            yield declared, {name: value for name, value in given.items() if name in names}


def as_flags(kind, given):
    names = {name: flag_name(member.declared) for name, member in members(kind).items()}
    pairs = ((names[name], one) for name, value in given.items() for one in (value if type(value) is list else [value]))
    return [f"--{flag}" if value is True else f"--{flag}={value}" for flag, value in pairs]


@pytest.fixture
def parse(monkeypatch):
    """The settings that a command line gives, without the work."""

    class ParsedError(Exception):
        pass

    def stop(settings):
        raise ParsedError(settings)

    def parse(kind, words):
        for module in ("flags", "evaluate"):
            stand_in = lambda one, given: stop(settings_of(one, given)) if one is kind else settings_of(one, given)  # noqa: E731
            monkeypatch.setattr(import_module(f"formatmix.cli.{module}"), "settings_of", stand_in)
        monkeypatch.setattr("formatmix.cli.run.study_of", lambda *given: stop(study_of(*given)))
        with pytest.raises(ParsedError) as parsed:
            dispatch(words)
        return parsed.value.args[0]

    return parse


@pytest.mark.slow
def test_every_setting_of_a_study_by_keyword_toml_flag_and_recorded_command(parse, tmp_path):
    file = tmp_path / "study.toml"
    for declared, given in cases(Study):
        wanted = study_of(None, given)
        assert wanted != Study(), declared.name
        file.write_text("".join(f"{name} = {json.dumps(value)}\n" for name, value in given.items()))
        assert with_values(study_of(file, {}), config=None) == wanted
        assert parse(Study, ["run", "--out", "job", *as_flags(Study, given)]) == wanted
        _, *words = shlex.split(command_of(wanted, Path("job"), wanted.session))
        assert parse(Study, words) == (Study() if declared.metadata.get("once") else wanted), declared.name


@pytest.mark.slow
@pytest.mark.parametrize("command", STAGES)
def test_every_setting_of_a_stage_by_keyword_flag_and_recorded_command(parse, command):
    kind, arguments = STAGES[command]
    words = [command, *arguments, "--out", "out"]
    for declared, given in cases(kind):
        if declared.name == "dtype":  # the flag goes to the session
            continue
        wanted = settings_of(kind, given)
        assert parse(kind, [*words, *as_flags(kind, given)]) == wanted != kind()
        if not declared.metadata.get("once"):
            assert parse(kind, shlex.split(repeat_command(words, wanted))[1:]) == wanted
            assert recorded(wanted) != recorded(kind())


def test_the_recorded_command_keeps_a_default_that_overrode_the_file(parse, tmp_path):
    (tmp_path / "study.toml").write_text('lazy = true\nparaphrases = 1\nmax_cost = 2\ndtype = "float32"')
    study = study_of(tmp_path / "study.toml", {"lazy": False, "paraphrases": 3, "judges": "none"})
    assert (study.session.max_cost, study.session.dtype) == (2, "float32")
    assert parse(Study, shlex.split(command_of(study, Path("job"), study.session))[1:]) == study


def test_a_session_that_would_pass_over_the_files_budget_is_refused(tmp_path):
    (tmp_path / "study.toml").write_text("max_cost = 2")
    with pytest.raises(formatmix.InputError, match="max_cost"):
        formatmix.run(out=tmp_path / "job", config=tmp_path / "study.toml", session=formatmix.Session())


def test_recorded_commands_repeat_their_results(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    bank = write_bank(tmp_path / "bank.jsonl", 15)
    bank.write_text(bank.read_text().replace('"question"', '"the riddle"'))
    with ScriptedServer(lambda model, prompt: prompt[:9]) as server:
        Path("models.toml").write_text(f'[models.m]\nurl = "{server.url}"')
        session = formatmix.Session("models.toml", dtype="float32")
        corpus = formatmix.build(bank, "corpus", question_column="the riddle", test_fraction=0.4, seed=3)
        run = formatmix.evaluate(corpus, "m", "run", shots=1, system="Hello", max_tokens=5, session=session)
        mix = formatmix.mix(corpus, "random", "mix", fraction=0.5, paraphrases=2, seed=1)
        assert "--dtype float32" in run.manifest.command
        assert corpus.manifest.command in formatmix.report(run, "report.html").read_text().replace("&#39;", "'")
        monkeypatch.setenv("FORMATMIX_CACHE", str(tmp_path / "another-cache"))
        for folder in (corpus, run, mix):
            folder.path.rename(f"first-{folder.name}")
            assert cli(*shlex.split(folder.manifest.command)[1:]).code == 0
            assert type(folder)(folder.path).manifest == folder.manifest


def test_a_new_field_needs_nothing_else_to_be_a_keyword_a_flag_and_a_record():
    @dataclass(frozen=True, kw_only=True)
    class Wider(EvalSettings):
        be_polite: bool = False

    settings = settings_of(Wider, {"be-polite": True})
    assert repeat_command(["eval"], settings) == "formatmix eval --be-polite"
    assert recorded(settings)["be_polite"] is True


def test_a_new_training_option_decides_the_weights_unless_it_opts_out():
    @dataclass(frozen=True, kw_only=True)
    class Wider(formatmix.Recipe):
        weight_decay: float = 0

    assert Wider(weight_decay=0.1).settings() != Wider().settings()
    assert Wider(checkpoint_seconds=1, parallel="fsdp", micro_batch_tokens=9).settings() == Wider().settings()


def test_every_flag_in_the_manuals_recipe_is_a_field_of_recipe():
    recipe = formatmix.Recipe(seed=1, full=True, dtype="float32")
    assert settings_of(TrainSettings, {"recipe": recipe}).recipe == recipe
    assert recipe.settings().items() >= {"seed": 1, "full": True, "dtype": "float32"}.items()
    assert settings_of(TrainSettings, {"seed": 3, "recipe": formatmix.Recipe(epochs=2)}).recipe.seed == 3


def test_the_plain_way_of_asking_records_nothing(tmp_path):
    questions = Questions.of_corpus(sum_corpus(tmp_path, test=1), "test")
    assert Asking(questions, AskingSettings(max_tokens=3, lazy=True), thinks=False).description == {}
