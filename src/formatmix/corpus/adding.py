"""Adding a format from outside the package."""

from collections.abc import Callable, Mapping, Sequence

from formatmix.core.errors import InputError
from formatmix.core.records import PARAPHRASES, Split
from formatmix.corpus.rules import WRITERS
from formatmix.corpus.tasks import DESCRIPTIONS
from formatmix.formats import FORMATS, Draft, Format
from formatmix.languages.forms import Forms
from formatmix.languages.wording import ADDED_INSTRUCTIONS


def register_format(
    format: Format,
    *,
    instructions: Mapping[str, Mapping[Split, Sequence[str]]],
    write: Callable[[Forms, Draft], str],
    description: str = "",
) -> Callable[[], None]:
    """Have corpora built from now on in one more format. Register it also where such a corpus is evaluated.

    Args:
        format: Its `name`, its kind of `reply`, and its `plan`, `problems` and `chance`. Subclass a bundled format
            to take those over.
        instructions: By language and split, one instruction for each paraphrase. `en` serves the other languages.
        write: How the rules word a planned draft, given the item's open `question` and its `sentence` with a blank.
            It may raise `UnfitError` to reject the item.
        description: What a pool is told that each paraphrase must be. Needed only to build with a pool.

    Returns:
        A function that takes the format away again.

    Example:
        >>> class Dialogue(OpenQuestion):
        ...     name = "dialogue"
        >>> lines = {"train": ["Go on.", "Reply.", "Answer."], "test": ["Be Bo.", "Speak as Bo.", "What says Bo?"]}
        >>> register_format(Dialogue(), instructions={"en": lines}, write=lambda forms, _: f"Al: {forms.question}")
    """
    name = format.name
    if name in FORMATS or not name.isidentifier():
        raise InputError(
            f"a new format needs a name of letters, digits and underscores that is not taken, not {name!r}"
        )
    for lang, by_split in {"en": {}, **instructions}.items():
        train, test = by_split.get("train", ()), by_split.get("test", ())
        if (len(train), len(test), len({*train, *test})) != (PARAPHRASES, PARAPHRASES, 2 * PARAPHRASES):
            raise InputError(
                f"{name} needs {PARAPHRASES} train and {PARAPHRASES} test instructions in {lang}, all different"
            )
    FORMATS[name], ADDED_INSTRUCTIONS[name], WRITERS[name], DESCRIPTIONS[name] = (
        format,
        instructions,
        write,
        description,
    )

    def remove() -> None:
        del FORMATS[name], ADDED_INSTRUCTIONS[name], WRITERS[name], DESCRIPTIONS[name]

    return remove
