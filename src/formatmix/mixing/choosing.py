"""Which variants a mix trains on, by its strategy."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, get_args

from formatmix.core.errors import InputError
from formatmix.core.hashing import shuffled
from formatmix.core.progress import log
from formatmix.core.records import PARAPHRASES, Item, Variant
from formatmix.formats import SOURCE_FORMAT, VERDICT_FORMAT, gold_target
from formatmix.mixing.settings import MixSettings
from formatmix.mixing.strategies import at_random, by_inconsistency
from formatmix.scoring.item_scores import Scores
from formatmix.storage.folders import Corpus, Run
from formatmix.storage.pairing import same_questions

Strategy = Literal["mcq", "full", "random", "targeted", "matched", "manners"]
STRATEGIES: tuple[Strategy, ...] = get_args(Strategy)
PARTIAL = ("random", "targeted")
CONTROLS = ("matched", "manners")
"""The strategies that can take their size from another mix."""
DEFAULT_FRACTION = 0.3


def check_strategy(strategy: str, fraction: float | None, expand: float | None) -> None:
    """Refuse a strategy that no corpus built with this `--expand` could serve."""
    if strategy not in STRATEGIES:
        raise InputError(f"unknown strategy {strategy!r}: choose from {', '.join(STRATEGIES)}")
    needed = {"full": 1, "targeted": 1, "random": fraction or 0}.get(strategy, 0)
    if expand is not None and needed > expand:
        raise InputError(
            f"the {strategy} strategy needs {needed:.0%} of the training items in every format, and --expand"
            f" {expand:g} writes fewer: build with --expand {needed:g}, which pays only for the difference"
        )


def default_fraction(expand: float | None) -> float:
    return DEFAULT_FRACTION if expand is None or expand == 1 else expand


def refuse_canaries(items: Iterable[Item]) -> None:
    if sources := sorted({item.source for item in items if item.restriction == "no-training"}):
        raise InputError(
            f"{', '.join(sources)} carries a canary, so its authors forbid training on it."
            " Give it as --test, or score it with `eval --as-is`"
        )


@dataclass(frozen=True)
class Chosen:
    variants: list[Variant]
    share: float
    """The share of the items that was to be asked in every format."""
    expanded: set[str]


def choose(corpus: Corpus, items: Mapping[str, Item], strategy: Strategy, how: MixSettings) -> Chosen:
    """Every item as multiple choice, and the strategy's share of them in their other formats too."""
    expand = corpus.manifest.settings.expand
    variants = drawn_paraphrases(corpus.variants(), items, how)
    share = 1.0 if strategy in ("full", "manners") else 0.0
    if strategy in PARTIAL:
        share = default_fraction(expand) if how.fraction is None else how.fraction

    in_every_format = {item.id for item in items.values() if item.formats is None}
    expandable = {variant.item_id for variant in variants if variant.format != SOURCE_FORMAT}
    # A corpus built with --expand has already drawn that share, so all of its expandable items are taken.
    take_all = share == expand
    ranking = at_random(list(expandable & in_every_format), how.seed)
    if strategy == "targeted" and how.base is not None:
        ranking = _ranking(Run(how.base), corpus, in_every_format, how.seed)
    expanded = set(ranking if take_all else ranking[: round(share * len(in_every_format))])
    # An item that has only some formats cannot be ranked with the others, so the same share of those is drawn.
    partial = at_random(list(expandable - in_every_format), how.seed)
    expanded.update(partial if take_all else partial[: round(share * len(partial))])
    if share:
        # An item with no multiple-choice form would otherwise not be trained on at all.
        expanded |= {item.id for item in items.values() if item.formats and SOURCE_FORMAT not in item.formats}
    kept = [variant for variant in variants if variant.format == SOURCE_FORMAT or variant.item_id in expanded]
    return Chosen(kept, share, expanded)


def drawn_paraphrases(offered: Iterable[Variant], item_ids: Collection[str], how: MixSettings) -> list[Variant]:
    """The training variants in every format. Items differ in which paraphrases they use, so all wordings occur.

    With own targets an item has a true and a false statement, however few the paraphrases.
    """
    used = {item: shuffled(range(PARAPHRASES), how.seed, "paraphrases", item)[: how.paraphrases] for item in item_ids}
    variants = [variant for variant in offered if variant.item_id in used]
    drawn = {variant.id for variant in variants if variant.paraphrase in used[variant.item_id]}
    if how.own_targets:
        statements = [variant for variant in variants if variant.format == VERDICT_FORMAT]
        # The drawn statements come last, so they replace the others and no needless row is added.
        statements.sort(key=lambda statement: statement.id in drawn)
        by_verdict = {(statement.item_id, statement.answer): statement.id for statement in statements}
        drawn.update(by_verdict.values())
    # A caller's own target maker reads `target`, which an older corpus holds in another form.
    return [variant.model_copy(update={"target": gold_target(variant)}) for variant in variants if variant.id in drawn]


def _ranking(base: Run, corpus: Corpus, item_ids: Collection[str], seed: int) -> list[str]:
    if not same_questions(base, corpus):
        raise InputError(f"--base {base.path} is a run on another corpus")
    scores = Scores.of(base)
    if scores.lazy:
        raise InputError(f"--base {base.path} is a --lazy run, which lacks the accuracies that rank the items")
    scores = scores.where([item.id in item_ids for item in scores.items])
    if len(scores.items) < len(item_ids):
        raise InputError(f"--base {base.path} does not cover the training items: evaluate with --split train")
    if unknown := int((scores.graded_ifp.sum(axis=2).min(axis=1) == 0).sum()):
        log.warning("%d items of %s lack every reply in some format, and are chosen last", unknown, base.path)
    return by_inconsistency(scores, seed)
