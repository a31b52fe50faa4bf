"""Sort runs by the corpus that they were asked, and name the benchmarks and the models."""

from collections.abc import Sequence

from formatmix.comparison.lineage import bases_of
from formatmix.core.errors import InputError
from formatmix.core.progress import log
from formatmix.core.prose import counted, listed
from formatmix.core.secrets import hide_secrets
from formatmix.evaluation.arms import arms_of, run_names
from formatmix.regression.forgetting.stored import guards_of
from formatmix.reporting.results import Results
from formatmix.storage.folders import Run
from formatmix.storage.pairing import paired_groups
from formatmix.storage.store import StrPath


def _are_distinct(names: Sequence[str]) -> bool:
    return len(set(names)) == len(names) and all(names)


def _benchmark_names(groups: Sequence[Sequence[Run]]) -> list[str]:
    """By the folders of `DIR/benchmark/model`, or else by the banks, numbered where two corpora share them."""
    folders = [{run.path.resolve().parent for run in group} for group in groups]
    names = [folder.name for own in folders for folder in own]
    siblings = len({folder.parent for own in folders for folder in own}) == 1
    if len(names) == len(groups) and _are_distinct(names) and siblings:
        return names
    names = [listed(sorted({item.source for item in first.items()} - {""}) or [first.name], 2) for first, *_ in groups]
    return [f"{name} ({place + 1})" if names.count(name) > 1 else name for place, name in enumerate(names)]


def _model_names(groups: Sequence[Sequence[Run]]) -> list[list[str]]:
    """Each run's name. On several benchmarks, a model has the same name on all of them."""
    by_folder = [run_names(group) for group in groups]
    # Folders serve where their names recur. Often, though, they are named for the benchmark.
    if len(groups) == 1 or set.intersection(*map(set, by_folder)):
        return by_folder
    models = [[hide_secrets(run.manifest.settings.model) for run in group] for group in groups]
    if not all(map(_are_distinct, models)):
        return by_folder
    without_url = {model: model.partition("@")[0] for own in models for model in own}
    return (
        [[without_url[model] for model in own] for own in models] if _are_distinct([*without_url.values()]) else models
    )


def _labelled(runs: Sequence[Run], names: Sequence[str], labels: Sequence[str]) -> list[str]:
    """Each run's label, from one label for each run or one for each model."""
    models = list(dict.fromkeys(names))
    if len(labels) == len(runs):
        return list(labels)
    if len(labels) == len(models):
        label_of = dict(zip(models, labels, strict=True))
        log.info("%s", "; ".join(f"{model} is labelled {label}" for model, label in label_of.items()))
        return [label_of[name] for name in names]
    order = f"each run, in this order: {', '.join(str(run.path) for run in runs)}"
    if len(models) < len(runs):
        order = f"each model, in this order: {', '.join(models)}"
    raise InputError(f"give --label once for {order}. It was given {counted(len(labels), 'time')}")


def _in_order(runs: Sequence[Run], names: Sequence[str], guards: Sequence[StrPath], *, by_name: bool) -> list[int]:
    """The places of one corpus's runs, with the model that others were tuned from first."""
    arms = arms_of(runs, names)
    bases = bases_of(runs, arms, guards_of(runs, guards))
    roots = [base for base in bases.values() if base and bases[base] is None]
    places = list(range(len(runs)))
    if roots and arms[0] not in roots:
        return sorted(places, key=lambda place: place not in roots[0].members)
    return (
        sorted(places, key=lambda place: (names[place].casefold(), names[place])) if by_name and not roots else places
    )


def results_by_corpus(runs: Sequence[Run], labels: Sequence[str] = (), guards: Sequence[StrPath] = ()) -> list[Results]:
    """Several benchmarks come in the order of their names, and so do unrelated models on them.

    The page then does not depend on the order of the runs.
    """
    places = paired_groups(runs)
    groups = [[runs[place] for place in own] for own in places]

    names = [""] * len(runs)
    for own, own_names in zip(places, _model_names(groups), strict=True):
        for place, name in zip(own, own_names, strict=True):
            names[place] = name
    if labels:
        names = _labelled(runs, names, labels)
        if not all(_are_distinct([names[place] for place in own]) for own in places):
            raise InputError("the runs of one corpus need different labels, and none may be empty")

    guarded = guards_of(runs, guards) if guards else []
    benchmarks = _benchmark_names(groups) if len(groups) > 1 else [""]
    results = []
    for benchmark, own, group in zip(benchmarks, places, groups, strict=True):
        own_names = [names[place] for place in own]
        own_guards = [each.guard.path for each in guarded if each.tuned in own]
        order = _in_order(group, own_names, own_guards, by_name=len(groups) > 1)
        results.append(Results.of([group[at] for at in order], [own_names[at] for at in order], own_guards, benchmark))
    return sorted(results, key=lambda each: each.benchmark.casefold())
