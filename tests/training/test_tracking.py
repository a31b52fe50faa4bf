import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from formatmix.core.errors import InputError
from formatmix.storage.store import peek_manifest
from formatmix.training import tracking
from formatmix.training.recipe import Recipe
from formatmix.training.train import train
from tests.tiny_models import save_tiny_model
from tests.training.rows import write_mix


def logged(folder):
    """Each figure's steps and values, as TensorBoard reads them."""
    [run] = (folder / "tensorboard").iterdir()
    events = EventAccumulator(str(run)).Reload()
    return {name: {each.step: each.value for each in events.Scalars(name)} for name in events.Tags()["scalars"]}


@pytest.mark.slow
def test_tensorboard_gets_every_step_and_logging_changes_no_result(tmp_path, cli):
    command = ("train", write_mix(tmp_path / "mix"), "--model", save_tiny_model(tmp_path / "tiny"), "--batch-size", 3)
    assert cli(*command, "--out", tmp_path / "tuned", "--report-to", "tensorboard").code == 0
    losses, figures = peek_manifest(tmp_path / "tuned").summary.losses, logged(tmp_path / "tuned")
    assert figures["train/loss"] == pytest.approx(dict(enumerate(losses, 1)))
    assert list(figures["train/learning_rate"]) == [1, 2, 3]
    assert "already holds" in cli(*command, "--out", tmp_path / "tuned").err


@pytest.mark.slow
def test_a_tracker_that_fails_midway_costs_no_training(tmp_path, monkeypatch, caplog):
    def full_disk(*_, **__):
        raise OSError("No space left on device")

    monkeypatch.setattr("accelerate.tracking.TensorBoardTracker.log", full_disk)
    model = save_tiny_model(tmp_path / "tiny")
    tuned = train(write_mix(tmp_path / "mix"), model, tmp_path / "tuned", batch_size=3, report_to="tensorboard")
    assert peek_manifest(tuned).complete
    assert caplog.text.count("No space left") == 1


def test_an_unknown_or_missing_tracker_is_refused_at_once(monkeypatch):
    with pytest.raises(InputError, match="tensorboard, wandb, mlflow"):
        Recipe(report_to=("neptune",))
    monkeypatch.setattr(tracking, "find_spec", lambda _: None)
    with pytest.raises(InputError, match="pip install wandb"):
        Recipe(report_to=("wandb",))
