"""Write a training set from a corpus's training split."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import JsonValue

from formatmix.core.errors import IncompleteError, InputError, require_extra
from formatmix.core.hashing import digest, file_digest
from formatmix.core.progress import log
from formatmix.core.records import Item, Message, Row, Variant
from formatmix.core.settings import settings_of, takes
from formatmix.evaluation.runs import FailedRepliesError
from formatmix.grading.rules import RULES_VERSION
from formatmix.leakage import matcher
from formatmix.leakage.held_out import LeakFilter
from formatmix.mixing.answer_form import TARGETS_VERSION
from formatmix.mixing.blend import CHAT, read_chat
from formatmix.mixing.choosing import CONTROLS, PARTIAL, Chosen, Strategy, check_strategy, choose, refuse_canaries
from formatmix.mixing.makers import expect_targets, maker_for
from formatmix.mixing.manners import MANNERS, easy_variants
from formatmix.mixing.replay import REPLAY, Replayed, expect_replay, replay, replay_prompts
from formatmix.mixing.sentences import NOT_KNOWN, SENTENCE
from formatmix.mixing.settings import MixSettings
from formatmix.mixing.strategies import resampled
from formatmix.mixing.targets import CUT_OFF, FAILED, TargetMaker, reasons_first
from formatmix.models.handle import ModelHandle
from formatmix.models.session import Session
from formatmix.storage.commands import repeat_command
from formatmix.storage.folders import Corpus, Mix, Run
from formatmix.storage.manifests import MixInputs, MixManifest, MixOptions, MixSummary
from formatmix.storage.stage import Stage
from formatmix.storage.store import StrPath

_NOTABLE_CUT_OFF_SHARE = 0.25
_NOTABLE_UNKNOWN_SHARE = 0.9


def _check_flags(strategy: str, how: MixSettings) -> None:
    """Warn of a flag that the strategy does not use, and refuse a strategy that lacks one it needs."""
    used_by = {"fraction": PARTIAL, "base": ("targeted",), "match": CONTROLS, "match_tokens": ("matched",)}
    for name, strategies in used_by.items():
        if getattr(how, name) is not None and strategy not in strategies:
            log.warning("--%s has no effect on the %s strategy", name.replace("_", "-"), strategy)
    if how.model is None and (how.own_targets or how.replay_share):
        raise InputError("--targets own and replay use a model's replies: name the model to be trained with --model")
    if strategy == "targeted" and how.base is None:
        raise InputError("the targeted strategy needs --base RUN: the base model evaluated with --split train")
    if strategy == "matched" and how.match is None:
        raise InputError("the matched strategy needs --match MIX: the mix whose size it takes")


def _row(variant: Variant, target: str) -> Row:
    messages = (Message(role="user", content=variant.prompt), Message(role="assistant", content=target))
    return Row(variant_id=variant.id, item_id=variant.item_id, format=variant.format, messages=messages)


def _question_rows(other: Mix) -> list[Row]:
    return [row for row in other.rows() if row.format not in (CHAT, REPLAY)]


def _matched(rows: Sequence[Row], theirs: Sequence[Row], tokenizer: str | None, seed: int) -> list[Row]:
    """Resample the rows to the size of another mix's: in rows or, given a tokenizer, in tokens."""
    if tokenizer is None:
        return list(resampled(rows, len(theirs), seed))
    require_extra("local", "--match-tokens", "transformers")
    from formatmix.pretrained.chat import Chat

    both = [*rows, *theirs]
    examples = Chat.load(tokenizer).examples([row.messages for row in both])
    tokens = {row: sum(len(part.ids) for part in parts) for row, parts in zip(both, examples, strict=True)}
    return list(resampled(rows, sum(tokens[row] for row in theirs), seed, tokens.__getitem__))


def _rows_for_share(share: float, other_rows: int) -> int:
    """How many rows to add to the others so that the added ones make up this share of the whole."""
    return round(other_rows * share / (1 - share))


def _blended(chat: Sequence[Row], wanted: int, how: MixSettings) -> list[Row]:
    if wanted > len(chat):
        log.warning("%s has %d conversations and the ratio needs %d, so some repeat", how.blend, len(chat), wanted)
    return list(resampled(chat, wanted, how.seed))


@dataclass(frozen=True)
class _Contents:
    rows: list[Row]
    origins: Counter[str]
    """How many targets came from each origin, or were left out for each reason."""
    replayed: Replayed

    @property
    def failed(self) -> int:
        return self.origins[FAILED.origin] + self.replayed.failed


class Mixing:
    """One mix. Making this object checks every input, and asks no model."""

    def __init__(
        self, corpus: StrPath, strategy: Strategy, how: MixSettings, session: Session, maker: TargetMaker | None = None
    ) -> None:
        self._corpus, self._strategy, self._how = Corpus(corpus), strategy, how
        self._session, self._maker = session, maker
        check_strategy(strategy, how.fraction, self._corpus.manifest.settings.expand)
        _check_flags(strategy, how)
        self._items: dict[str, Item] = {item.id: item for item in self._corpus.items() if item.split == "train"}
        if not self._items:
            raise InputError(
                f"{self._corpus.path} has no training items: build it with more items or a lower --test-fraction"
            )
        refuse_canaries(self._items.values())
        self._chosen: Chosen = choose(self._corpus, self._items, strategy, how)
        if not self._chosen.variants:
            raise InputError(f"no training item of {self._corpus.path} is multiple choice: use the full strategy")
        self._other = Mix(how.match) if how.match is not None and strategy in CONTROLS else None
        self._leaks = LeakFilter(self._corpus)
        self._chat = self._leaks.rows(read_chat(Path(how.blend)), "blend") if how.blend is not None else []
        if how.blend is not None and not self._chat:
            raise InputError(f"every conversation of --blend {how.blend} holds a test item, so none can be trained on")
        self._prompts = self._leaks.prompts(replay_prompts(how.replay_prompts), "replay") if how.replay_share else []
        if how.replay_share and not self._prompts:
            raise InputError("every prompt to replay holds a test item, so none can be trained on")

    def _model(self, max_tokens: int | None) -> ModelHandle:
        assert self._how.model is not None
        return self._session.model(self._how.model, max_tokens=max_tokens, thinking=self._how.thinking)

    @cached_property
    def _variants(self) -> list[Variant]:
        """The questions to train on. The format-only control swaps each for an easy one in its language and format."""
        if self._strategy != MANNERS:
            return self._chosen.variants
        replaced = _question_rows(self._other) if self._other else self._chosen.variants
        langs = {item.id: item.lang for item in self._items.values()}
        kinds = [(langs.get(each.item_id, "en"), each.format) for each in replaced]
        return easy_variants(kinds, self._corpus.items(), self._how.seed)

    def _wanted(self) -> MixManifest:
        """The manifest before any work. It holds only the settings that have an effect, and a hash of each input."""
        how = self._how
        settings: dict[str, JsonValue] = {"strategy": self._strategy, "paraphrases": how.paraphrases, "seed": how.seed}
        inputs = {"corpus": self._corpus.fingerprint, "targets": TARGETS_VERSION, "matcher": matcher.VERSION}
        if self._strategy in PARTIAL:
            settings["fraction"] = self._chosen.share
        if self._strategy == "targeted" and how.base is not None:
            inputs["base"] = Run(how.base).fingerprint
        if self._other:
            matched = self._other.manifest.settings.as_json(without=("seed",))
            settings |= {"match": matched, "match_tokens": how.match_tokens}
            inputs["match"] = self._other.fingerprint
        if self._maker:
            settings["targets"] = type(self._maker).__name__
        elif how.kind_of_targets != "gold":
            settings["targets"] = how.kind_of_targets
        if how.own_targets and not self._maker:
            settings |= {"target_samples": how.target_samples, "max_tokens": how.max_tokens}
            inputs["grader"] = digest(RULES_VERSION)
        if how.replay_share:
            settings |= {"replay_ratio": how.replay_share, "replay_max_tokens": how.replay_max_tokens}
            inputs["replay"] = digest(self._prompts)
        if how.own_targets or how.replay_share:
            model = self._model(None)
            settings["model"] = model.label
            inputs["model"] = digest(dict(model.identity), model.options.thinking)
        if how.blend is not None:
            settings |= {"blend": Path(how.blend).name, "blend_ratio": how.blend_ratio}
            inputs["blend"] = file_digest(Path(how.blend))
        return MixManifest(settings=MixOptions.model_validate(settings), inputs=MixInputs.model_validate(inputs))

    async def _collect(self) -> _Contents:
        how, model, reasons = self._how, None, False
        if how.own_targets or how.replay_share:
            model = await self._model(how.max_tokens).open()
            reasons = await reasons_first(model, self._variants)
        maker = self._maker or maker_for(how, model, reasons=reasons)
        # The control repeats its few questions, and each needs only one target.
        distinct = {variant.id: variant for variant in self._variants}
        targets = await maker.targets(list(distinct.values()))
        origins = Counter(target.origin for target in targets.values())
        rows = [_row(each, text) for each in self._variants if (text := targets[each.id].text) is not None]
        # `build` compared the source questions. A rewriting, a model's own reply or an older corpus may still leak.
        rows = self._leaks.rows(rows, "questions")
        if rows and self._other:
            tokenizer = how.match_tokens if self._strategy == "matched" else None
            rows = _matched(rows, _question_rows(self._other), tokenizer, how.seed)
        replayed = Replayed()
        if wanted := _rows_for_share(how.replay_share, len(rows)):
            model = await self._model(how.replay_max_tokens).open()
            replayed = await replay(model, self._prompts, wanted, reasons)
        rows += self._leaks.rows(replayed.rows, "replay")
        if rows and self._chat:
            rows += _blended(self._chat, _rows_for_share(how.blend_ratio, len(rows)), how)
        return _Contents(rows, origins, replayed)

    def _summary(self, contents: _Contents) -> MixSummary:
        is_control = self._strategy == MANNERS
        return MixSummary(
            rows=len(contents.rows),
            items=len({variant.item_id for variant in self._variants}) if is_control else len(self._items),
            expanded_share=0.0 if is_control else len(self._chosen.expanded) / len(self._items),
            rows_by_format=dict(Counter(row.format for row in contents.rows)),
            targets=dict(sorted(contents.origins.items())),
            replay_cut_off=contents.replayed.cut_off,
            leaks_left_out=dict(self._leaks.left_out),
            corpus=self._corpus.fingerprint,
            trained_on=[] if is_control else self._corpus.manifest.summary.trained_on,
        )

    def expect(self) -> None:
        """Add the model's calls to the session's forecast."""
        how = self._how
        if how.own_targets:
            expect_targets(how, self._model(how.max_tokens), self._variants)
        if wanted := _rows_for_share(how.replay_share, len(self._variants)):
            expect_replay(self._model(how.replay_max_tokens), self._prompts, wanted)

    def write(self, out: Path) -> Mix:
        how, manifest = self._how, self._wanted()
        stage = Stage(out, MixManifest, overwrite=how.overwrite)
        # Nothing tells whether a caller's target maker would give the same targets again.
        asks_again = self._maker is not None or (self._session.fresh and manifest.inputs.model is not None)
        if not asks_again and stage.is_done(manifest):
            return Mix(out)
        with stage:
            contents = self._session.run(self._collect())
            _check_contents(contents)
            words = ["mix", self._corpus.path, "--strategy", self._strategy, "--out", out]
            command = None if self._maker else repeat_command(words, how, self._session.settings)
            done = {"command": command, "summary": self._summary(contents), "complete": not contents.failed}
            missing = f"{contents.failed:,} requests failed"
            stage.publish(manifest.model_copy(update=done), {"train.jsonl": contents.rows}, missing=missing)
        if contents.failed:
            raise FailedRepliesError(
                f"{contents.failed:,} requests failed, and {out} lacks their rows. The same command asks only for those"
            )
        return Mix(out)


def _check_contents(contents: _Contents) -> None:
    cut_off = contents.origins[CUT_OFF.origin]
    if not contents.rows:
        counts = ", ".join(f"{count:,} {origin}" for origin, count in contents.origins.items())
        failure = IncompleteError if contents.failed else InputError
        raise failure(f"no question has a target ({counts}): see --max-tokens and --target-samples")
    unknown, questions = contents.origins[NOT_KNOWN.origin], contents.origins.total()
    if unknown > _NOTABLE_UNKNOWN_SHARE * questions:
        log.warning(
            "%d of %d questions are left out because the model cannot state their answers: use more or easier items",
            unknown,
            questions,
        )
    asked = questions - contents.origins["gold"] - contents.origins[SENTENCE]
    if cut_off > _NOTABLE_CUT_OFF_SHARE * asked:
        log.warning("%d questions are left out because every reply was cut off: raise --max-tokens", cut_off)
    if contents.replayed.cut_off > 2 * len(contents.replayed.rows):
        log.warning(
            "only %d replies are replayed, because %d were cut off: raise --replay-max-tokens",
            len(contents.replayed.rows),
            contents.replayed.cut_off,
        )


@takes(MixSettings)
def mix(
    corpus: StrPath,
    strategy: Strategy,
    out: StrPath,
    *,
    session: Session | None = None,
    target_maker: TargetMaker | None = None,
    **settings: Any,
) -> Mix:
    """Write a training set from a corpus's training items.

    A blank or an open question is answered with a sentence that states the fact. With a `model`, items whose answer
    it cannot state are left out, and its replies to ordinary prompts are mixed in against forgetting.

    Args:
        corpus: A folder that `build` wrote.
        strategy: Which items are asked in every format: `mcq`, `matched`, `random`, `targeted` or `full`. `manners`,
            the format-only control, asks trivially easy questions in their place.
        out: The folder to write.
        session: The models' definitions and the budget.
        target_maker: Your own source of targets, in place of those of `targets`.
        **settings: The flags of `formatmix mix`, with underscores.

    Returns:
        The mix.

    Example:
        >>> rows = list(mix("corpus", "full", "mix", model="HuggingFaceTB/SmolLM2-360M-Instruct").rows())
    """
    how = settings_of(MixSettings, settings)
    return Mixing(corpus, strategy, how, session or Session(), target_maker).write(Path(out))
