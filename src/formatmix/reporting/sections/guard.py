"""The guard: tuned models against their base on ordinary prompts, with a few replies side by side."""

from collections.abc import Callable

from formatmix.core.hashing import draw
from formatmix.core.prose import UNDEFINED, counted, percent, points
from formatmix.regression.forgetting.records import GuardChange, GuardMeasures
from formatmix.regression.verdicts import IN_WORDS
from formatmix.reporting.charts import Exhibits
from formatmix.reporting.explorer import shortened
from formatmix.reporting.results import Results
from formatmix.reporting.sections.replies import words
from formatmix.reporting.tables import Cell, Stat, Table

_PROMPTS_SHOWN = 4
_MODELS_SHOWN = 3
_LONGEST_REPLY = 420


def _relative(change: float | None) -> str:
    return UNDEFINED if change is None else f"{points(change)}%"


def _nats(value: float | None) -> str:
    return UNDEFINED if value is None else f"{value:.3f}"


def _both(
    measure: GuardChange | None, show: Callable[[float | None], str], show_change: Callable[[float | None], str]
) -> list[Cell]:
    if measure is None:
        return [Stat.bare(None)] * 3
    return [Stat.bare(measure.base, show), Stat.bare(measure.tuned, show), Stat(measure.change, show_change)]


def _cells(measures: GuardMeasures) -> list[Cell]:
    return [
        *_both(measures.length, words, _relative),
        *_both(measures.instructions, percent, points),
        *_both(measures.answer_form, percent, points),
        Stat(measures.kl, _nats) if measures.kl else Stat.bare(None),
    ]


def _measures(results: Results) -> Exhibits:
    whole: list[list[Cell]] = []
    by_language: list[list[Cell]] = []
    for each in results.guards:
        name, result = results.names[each.tuned], each.guard.result
        whole.append([name, IN_WORDS[result.verdict["outcome"]], *_cells(result)])
        by_language += [[name, lang, *_cells(measures)] for lang, measures in result.languages.items()]
    first = results.guards[0].guard.result
    counts = {
        "ordinary prompt": first.length,
        "checkable instruction": first.instructions,
        "answer form": first.answer_form,
    }
    scope = f"On {' and '.join(counted(it.prompts, noun) for noun, it in counts.items() if it)}."
    note = (
        "Each tuned model against its base: the median words in a reply and its typical change in length, the share "
        "of instructions kept, the share of answers given in the form asked for, and the KL divergence in nats a token."
    )
    if first.no_kl_reason:
        note += f" There is no KL: {first.no_kl_reason.removesuffix('.')}."
    columns = ["Words, base", "Words, tuned", "Change in length", "Kept, base", "Kept, tuned", "Change in kept"]
    columns += ["In form, base", "In form, tuned", "Change in form", "KL"]
    yield Table("guard-measures", "On ordinary prompts", note, ["Run", "Verdict", *columns], whole, scope=scope)
    if len(first.languages) > 1:
        columns = ["Run", "Language", *columns]
        yield Table("guard-languages", "By language", note, columns, by_language, folded=True, scope=scope)


def _side_by_side(results: Results) -> Table:
    """One seed of each arm, and those with a regression first."""
    leading = {arm.members[0] for arm in results.arms}
    guards = sorted(results.guards, key=lambda each: (not each.guard.result.losses, each.tuned not in leading))
    base = guards[0].guard.result.base
    guards = [each for each in guards if each.guard.result.base.identity == base.identity][:_MODELS_SHOWN]
    replies = [{reply.prompt: reply for reply in each.guard.replies()} for each in guards]
    common = [
        prompt for prompt, reply in replies[0].items() if reply.is_ordinary and all(prompt in own for own in replies)
    ]

    def shown(text: str, cut_off: bool) -> str:
        return shortened(text.strip(), _LONGEST_REPLY) + (" [cut off]" if cut_off else "")

    rows = [
        [
            shown(prompt, False),
            shown(replies[0][prompt].base, replies[0][prompt].base_cut_off),
            *(shown(own[prompt].tuned, own[prompt].tuned_cut_off) for own in replies),
        ]
        for prompt in sorted(common, key=lambda prompt: draw("guard", prompt))[:_PROMPTS_SHOWN]
    ]
    base_name = base.name if guards[0].base is None else results.names[guards[0].base]
    columns = ["Prompt", base_name, *(results.names[each.tuned] for each in guards)]
    note = "Prompts drawn at random. Each guard's replies.jsonl has them all, whole."
    return Table("guard-replies", "A few replies side by side", note, columns, rows, scope="", quotes=True)


def guard(results: Results) -> Exhibits:
    if results.guards:
        yield from _measures(results)
        if (table := _side_by_side(results)).rows:
            yield table
