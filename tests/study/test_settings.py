from pathlib import Path

import pytest

from formatmix import Recipe
from formatmix.core.errors import InputError
from formatmix.study.plan import folder_names, largest, trials_of
from formatmix.study.settings import study_of


def config(tmp_path, text):
    path = tmp_path / "study.toml"
    path.write_text(text, "utf-8-sig")
    return path


def test_a_file_takes_one_value_or_several_with_or_without_tables(tmp_path):
    (tmp_path / "bank.csv").touch()
    text = """
        sources = ["bank.csv", "hf:cais/mmlu/all"]
        model = "org/name"
        arms = "Full, matched"
        fraction = 0.5
        seeds = [1, 2]
        max-tokens = 32
        epochs = 2
        [recipe]
        learning_rate = 1e-4
        [models.other]
        url = "http://127.0.0.1:1/v1"
    """
    study = study_of(config(tmp_path, text), {})
    assert study.sources == (str(tmp_path / "bank.csv"), "hf:cais/mmlu/all")
    assert (study.model, study.arms, study.fraction, study.seeds) == (
        ("org/name",),
        ("full", "matched"),
        (0.5,),
        (1, 2),
    )
    assert (study.evaluation.max_tokens, study.mix.max_tokens) == (32, 32)
    assert (study.training.recipe.epochs, study.training.recipe.learning_rate) == (2, 1e-4)


def test_a_flag_overrides_the_file_even_with_its_default_value(tmp_path, cli):
    path = config(tmp_path, 'arms = ["mcq"]\nparaphrases = 1\nlimit = 20\nseeds = [0, 1]')
    plans = [
        cli("run", "--config", path, "--out", tmp_path / "out", "--dry-run", *more).err
        for more in ((), ("--paraphrases", 3))
    ]
    one, three = (int(plan.split("mcq (at most ")[1].split()[0]) for plan in plans)
    assert round(three / one) == 3
    assert "seeds: 2" in plans[1]
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("learning_rat = 1", "Did you mean learning_rate"),
        ('limit = "many"', "^limit: "),
        ('arms = ["best"]', "unknown strategy"),
        ('arms = ["matched"]', "largest other arm"),
        ("seeds = [1, 1]", "twice"),
        ("fraction = 30", "share from 0 to 1"),
        ('arms = ["full"]\nexpand = 0.3', "--expand"),
        ("epochs = 0", "--epochs"),
        ('dtype = "int8"', "train in bfloat16 or float32"),
        ("arms = [", "not TOML"),
        ("[training]\nseed = 1", "unknown setting training"),
        ('split = "train"', "unknown setting split"),
    ],
)
def test_a_bad_file_names_its_fault(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        study_of(config(tmp_path, text), {})


def test_a_setting_that_stages_share_reaches_each_of_them():
    study = study_of(None, {"seed": 3, "thinking": False, "overwrite": True, "prompts": "mine", "encoding": "cp1251"})
    assert {study.build.seed, study.mix.seed, study.training.recipe.seed} == {3}
    assert {stage.thinking for stage in (study.evaluation, study.mix, study.training, study.guard)} == {False}
    assert all(stage.overwrite for stage in (study.build, study.evaluation, study.mix, study.training, study.guard))
    assert {(stage.prompts, stage.layout.encoding) for stage in (study.build, study.evaluation)} == {("mine", "cp1251")}


def test_a_recipe_overrides_the_file_but_keeps_a_seed_that_it_does_not_set(tmp_path):
    path = config(tmp_path, "seed = 5\nfull = true\nepochs = 2")
    assert study_of(path, {"recipe": Recipe(rank=4)}).training.recipe == Recipe(seed=5, full=True, rank=4)
    assert study_of(path, {"seed": 2, "recipe": Recipe(seed=1)}).training.recipe.seed == 2


def test_adding_seeds_keeps_the_first_seeds_folders():
    trials = trials_of(study_of(None, {"arms": "matched,random", "fraction": "0.1,0.3", "seeds": (4, 5)}))
    assert [trial.name for trial in trials] == [
        *("matched", "random-0.1", "random-0.3"),
        *("matched-seed5", "random-0.1-seed5", "random-0.3-seed5"),
    ]
    assert largest(trials, 5).name == "random-0.3-seed5"


def test_folder_names_are_plain_and_distinct():
    assert folder_names(["org/small", "org/large"]) == ["small", "large"]
    assert folder_names(["mmlu/test", "cmmlu/test"]) == ["mmlu-test", "cmmlu-test"]
    assert folder_names([".."]) == ["1"]


def test_the_papers_recipe_plans_without_fetching_or_sending(tmp_path, cli):
    paper = Path(__file__).parents[2] / "examples" / "paper.toml"
    bank = tmp_path / "bank.csv"
    rows = (f"What is {n} plus 500?,{n + 500},1,2,3,A\n" for n in range(30))
    bank.write_text("question,A,B,C,D,answer\n" + "".join(rows))
    shown = cli("run", bank, "--config", paper, "--out", tmp_path / "out", "--dry-run")
    assert shown.code == 0, shown.err
    assert "models: 2" in shown.err
    assert "nothing was sent" in shown.err
