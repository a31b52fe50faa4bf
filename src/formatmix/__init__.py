"""Measure whether a language model's knowledge survives a change of question format, and train it to.

The names below are the public interface. The modules that define them may move.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

if TYPE_CHECKING:
    from formatmix.auditing.adopting import adopt as adopt
    from formatmix.auditing.folder import audit as audit
    from formatmix.augmenting.augment import augment as augment
    from formatmix.banks import Layout as Layout
    from formatmix.banks import import_items as import_items
    from formatmix.comparison.compare import compare as compare
    from formatmix.core.errors import FormatmixError as FormatmixError
    from formatmix.core.errors import IncompleteError as IncompleteError
    from formatmix.core.errors import InputError as InputError
    from formatmix.corpus.adding import register_format as register_format
    from formatmix.corpus.build import build as build
    from formatmix.corpus.screen import screen as screen
    from formatmix.evaluation.evaluate import evaluate as evaluate
    from formatmix.grading.files import grade as grade
    from formatmix.integrations.callback import EvaluationCallback as EvaluationCallback
    from formatmix.integrations.export import export as export
    from formatmix.integrations.logs import evaluate_log as evaluate_log
    from formatmix.integrations.rewards import agreement_reward as agreement_reward
    from formatmix.integrations.rewards import strict_reward as strict_reward
    from formatmix.integrations.scorer import Scorer as Scorer
    from formatmix.mixing.mix import mix as mix
    from formatmix.models.session import Session as Session
    from formatmix.regression.forgetting.guard import guard as guard
    from formatmix.regression.gate import gate as gate
    from formatmix.reporting.page import report as report
    from formatmix.storage.folders import Corpus as Corpus
    from formatmix.storage.folders import Mix as Mix
    from formatmix.storage.folders import Run as Run
    from formatmix.study.stages import run as run
    from formatmix.training.recipe import Recipe as Recipe
    from formatmix.training.train import train as train

# Imported on first use, so that a command starts without the libraries of the others.
_HOMES = {
    "Corpus": "storage.folders",
    "EvaluationCallback": "integrations.callback",
    "FormatmixError": "core.errors",
    "IncompleteError": "core.errors",
    "InputError": "core.errors",
    "Layout": "banks",
    "Mix": "storage.folders",
    "Recipe": "training.recipe",
    "Run": "storage.folders",
    "Scorer": "integrations.scorer",
    "Session": "models.session",
    "adopt": "auditing.adopting",
    "agreement_reward": "integrations.rewards",
    "audit": "auditing.folder",
    "augment": "augmenting.augment",
    "build": "corpus.build",
    "compare": "comparison.compare",
    "evaluate": "evaluation.evaluate",
    "evaluate_log": "integrations.logs",
    "export": "integrations.export",
    "gate": "regression.gate",
    "grade": "grading.files",
    "guard": "regression.forgetting.guard",
    "import_items": "banks",
    "mix": "mixing.mix",
    "register_format": "corpus.adding",
    "report": "reporting.page",
    "run": "study.stages",
    "screen": "corpus.screen",
    "strict_reward": "integrations.rewards",
    "train": "training.train",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'formatmix' has no attribute {name!r}")
    return getattr(import_module(f"formatmix.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
