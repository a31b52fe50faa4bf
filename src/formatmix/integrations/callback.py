"""Score a model inside a `transformers` training loop."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from formatmix.core.errors import InputError
from formatmix.core.settings import settings_of
from formatmix.evaluation.evaluate import evaluate
from formatmix.evaluation.questions import questions_of
from formatmix.evaluation.settings import EvalSettings
from formatmix.models.session import Session
from formatmix.storage.store import StrPath


class EvaluationCallback:
    """At each of a trainer's evaluations, ask its model a corpus and log pass^4 and each format.

    The figures are logged as `eval_NAME_pass_all`, `eval_NAME_mcq` and so on, so they reach whatever `report_to`
    names, and can serve as `metric_for_best_model`. Each run is kept in `OUTPUT_DIR/NAME/step-N`.

    Args:
        trainer: A `transformers.Trainer`, such as one of TRL's, with its tokenizer as `processing_class`.
        corpus: A folder that `build` wrote.
        name: Tells several corpora apart.
        session: The judges' definitions and the budget.
        **settings: As for `evaluate`.

    Example:
        >>> trainer.add_callback(EvaluationCallback(trainer, "corpus", max_tokens=32, lazy=True))
    """

    def __init__(
        self, trainer: Any, corpus: StrPath, *, name: str = "formatmix", session: Session | None = None, **settings: Any
    ) -> None:
        # Bad input is refused now, and not after the first hour of training.
        questions_of(corpus, settings_of(EvalSettings, settings))
        if trainer.is_fsdp_enabled or trainer.is_deepspeed_enabled:
            raise InputError("the callback needs the whole model in one process: evaluate the saved checkpoints")
        self._trainer, self._corpus, self._name = trainer, corpus, name
        self._session, self._settings = session, settings

    def on_evaluate(self, args: Any, state: Any, control: Any, *, model: Any, metrics: Any = None, **_: Any) -> None:
        from accelerate.utils import broadcast_object_list

        out = Path(args.output_dir, self._name, f"step-{state.global_step}")
        [figures] = broadcast_object_list(
            [self._score(model, out, state.global_step) if state.is_world_process_zero else {}]
        )
        self._trainer.log(dict(figures))
        if metrics is not None:
            metrics.update(figures)

    def _score(self, model: Any, out: Path, step: int) -> dict[str, float]:
        tokenizer = self._trainer.processing_class
        settings = self._settings | {"step": step}
        metrics = evaluate(self._corpus, model, out, tokenizer=tokenizer, session=self._session, **settings).metrics
        figures = {"pass_all": metrics["pass_all"], "pass_any": metrics["pass_any"], **metrics["formats"]}
        figures["robustness"] = metrics["robustness"]
        return {f"eval_{self._name}_{key}": one["value"] for key, one in figures.items() if one["value"] is not None}

    def __getattr__(self, event: str) -> Callable[..., None]:
        """The trainer's other events do nothing. Inheriting that from transformers would make importing this slow."""
        if not event.startswith("on_"):
            raise AttributeError(event)
        return lambda *_, **__: None
