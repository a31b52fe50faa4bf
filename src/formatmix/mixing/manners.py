"""The format-only control (`manners`): trivially easy questions in every format, which teach only how to answer."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from formatmix.core.hashing import shuffled
from formatmix.core.records import Item, Origin, Record, Variant
from formatmix.core.text import BLANK, identity
from formatmix.formats import FORMATS, to_variants
from formatmix.languages import read_tables
from formatmix.mixing.strategies import resampled

MANNERS = "manners"
_WRONG_OPTIONS = 3


class _Topic(Record):
    question: str
    sentence: str
    answers: dict[str, str]


def easy_variants(kinds: Iterable[tuple[str, str]], avoid: Iterable[Item], seed: int) -> list[Variant]:
    """One easy variant for each pair of language and format in `kinds`. A language without easy questions gets English.

    A question that is also among the items to `avoid` is not used.
    """
    tables = read_tables("control.toml")
    topics = {lang: [_Topic(**topic) for topic in table["topics"]] for lang, table in tables.items()}
    wanted = Counter((lang if lang in topics else "en", format) for lang, format in kinds)
    taken = {identity(item.question) for item in avoid}
    easy = [
        variant
        for lang in topics
        for item, sentence in _items(lang, topics[lang], seed)
        if identity(item.question) not in taken
        for variant in _in_every_format(item, sentence, seed)
    ]
    chosen: list[Variant] = []
    for kind, size in wanted.items():
        candidates = [variant for variant in easy if (variant.lang, variant.format) == kind]
        chosen += resampled(candidates, size, seed)
    return chosen


def _items(lang: str, topics: Sequence[_Topic], seed: int) -> Iterator[tuple[Item, str]]:
    """Each item with its sentence that has a blank."""
    for number, topic in enumerate(topics):
        for place, (subject, gold) in enumerate(topic.answers.items()):
            item_id = f"{MANNERS}/{lang}-{number}-{place}"
            wrong = shuffled((answer for answer in topic.answers.values() if answer != gold), seed, item_id)
            item = Item(
                id=item_id,
                question=topic.question.format(subject),
                options=(gold, *wrong[:_WRONG_OPTIONS]),
                answer="A",
                source=MANNERS,
                lang=lang,
                split="train",
            )
            yield item, topic.sentence.format(subject)


def _in_every_format(item: Item, sentence: str, seed: int) -> Iterator[Variant]:
    for name, format in FORMATS.items():
        asked = sentence if name == "fib" else item.question
        drafts = [
            replace(draft, question=sentence.replace(BLANK, draft.claim) if draft.claim else asked)
            for draft in format.plan(item, seed)
        ]
        yield from to_variants(item, name, drafts, Origin(writer=MANNERS))
