"""Finding the main verb of a question: the one piece of parsing that the rules need. None means uncertain."""

from collections.abc import Sequence

from formatmix.languages.en.rules.words import AUXILIARIES, CLOSED, LINKS, Word, word

_END = Word("")


def words_of(tokens: Sequence[str]) -> list[Word]:
    """The words, with padding so that a rule may look two places ahead or one behind."""
    return [*map(word, tokens), _END, _END]


def predicate_start(tokens: Sequence[str]) -> int | None:
    """In "organ of the body mostly produces bile", the place of "mostly"."""
    words = words_of(tokens)
    in_aside = False
    for at, token in enumerate(tokens):
        this = words[at]
        in_aside = in_aside or token.startswith("(") or (token == "-" and not in_aside)
        if not in_aside:
            if this.text in AUXILIARIES or (not token[0].isupper() and _is_finite(words, at)):
                return before_adverbs(words, at)
            if this.among("subordinator", "pronoun") or this.text == "what":
                return None
        if token.endswith((")", "),")):
            in_aside = False
    return None


def _is_finite(words: Sequence[Word], at: int) -> bool:
    this, following = words[at], words[at + 1]
    start = before_adverbs(words, at)
    subject = words[start - 1] if start else None
    if not this.forms & {"VB", "VBZ", "VBD"} or following.text in AUXILIARIES:
        return False
    if following.text == "of" and this.verb not in ("consist", "dispose"):
        return False
    if subject and (subject.text in CLOSED or (subject.adjective and not subject.noun and not this.only_verb)):
        return False
    if this.forms & {"VBZ", "VB"} and not this.noun and not this.adjective and "VBN" not in this.forms:
        return True
    if "VBD" in this.forms:
        return _is_past(words, at, subject)
    takes_object = following.among("determiner", "pronoun", "number") and following.text != "most"
    if "VBZ" in this.forms:
        if takes_object:
            return True
        return (this.usual_verb or bool(subject and not _may_follow_plural(words, at + 1))) and not _follows_plural(
            words, at
        )
    plural = subject is not None and (subject.plural or words[0].plural)
    return (plural and (takes_object or this.usual_verb)) or (subject is None and this.only_verb and takes_object)


def _may_follow_plural(words: Sequence[Word], at: int) -> bool:
    """Whether the word before `at` may be a plural subject, because a verb for it comes later."""
    for later in words[at:]:
        if later.among("subordinator") or later.text == "to":
            break
        if later.text in AUXILIARIES or (later.usual_verb and later.forms & {"VB", "VBZ", "VBD"}):
            return True
    return False


def _follows_plural(words: Sequence[Word], at: int) -> bool:
    """Whether "changes" in "changes occur in" is the subject of the next word, not a verb itself."""
    if words[at].verb in ("help", "make", "let"):
        return False
    at += 1
    while words[at].adverb:
        at += 1
    verb = words[at]
    if verb.text in AUXILIARIES:
        return True
    return "VB" in verb.forms and verb.usual_verb and (not verb.noun or words[at + 1].among("determiner"))


def _is_past(words: Sequence[Word], at: int, subject: Word | None) -> bool:
    """Whether "formed" is the verb ("event formed the moon") and not a participle ("rock formed by heat")."""
    this, following = words[at], words[at + 1]
    if subject and not subject.noun:
        return False
    if "VBN" not in this.forms:
        return not this.noun or following.among("determiner")
    if this.verb in ("call", "name") or following.text == "by":
        return False
    for before, later in zip(words[at:], words[at + 1 :], strict=False):
        if later.among("subordinator"):
            break
        if later.text in AUXILIARIES or (later.only_verb and later.forms & {"VBZ", "VB"} and before.text != "to"):
            return False
    return following.text not in LINKS or this.verb not in ("use", "find", "know")


def before_adverbs(words: Sequence[Word], at: int) -> int:
    while at and (words[at - 1].adverb or (words[at - 1].text == "most" and words[at].adverb)):
        at -= 1
    return at


def base_verb(tokens: Sequence[str]) -> int | None:
    """In "green plants use to make food", which follows "do" or "can", the place of "use"."""
    words = words_of(tokens)
    places: list[int] = []
    for at in range(1, len(tokens)):
        this, before = words[at], words[at - 1]
        if this.among("subordinator") or this.text in AUXILIARIES - {"have", "do"}:
            break
        if (before.text in CLOSED and not before.among("pronoun")) or tokens[at][0].isupper():
            continue
        if this.text in ("be", "have", "do"):
            return places[0] if places and words[places[0]].only_verb else at
        if "VB" in this.forms and not this.adverb and (words[at + 1].text != "of" or not this.noun):
            places.append(at)
    likely = [at for at in places if words[at].usual_verb]
    if not likely:
        return None
    first = likely[0]
    # In "the sound we hear travel", the first verb belongs to a clause inside the subject.
    if first > 1 and words[first - 1].among("pronoun"):
        return None
    if first + 1 in likely and not words[first].only_verb and not words[first - 1].plural:
        return first + 1
    sure = words[first].only_verb or words[first - 1].plural or words[first - 1].among("pronoun")
    return first if sure or len(likely) == 1 else None


def participle(tokens: Sequence[str]) -> int | None:
    """In "the theorem first proved", which follows "was", the place of "first"."""
    words = words_of(tokens)
    for at in range(1, len(tokens)):
        this = words[at]
        if this.among("subordinator") or this.text in AUXILIARIES:
            return None
        passive = "VBN" in this.forms and "VB" not in this.forms and words[at - 1].text not in CLOSED - {"it", "they"}
        if passive and (words[at + 1] is _END or words[at + 1].text in LINKS or words[at + 1].among("particle")):
            return before_adverbs(words, at) or None
    return None


def noun_phrase_end(tokens: Sequence[str]) -> int:
    """In "type of feedback found in cells", which follows "what", the place of "found"."""
    words = words_of(tokens)
    for at, token in enumerate(tokens):
        this = words[at]
        after_noun = at > 0 and words[at - 1].noun
        modifies = this.forms & {"VBN", "VBG"} and "VB" not in this.forms and words[at + 1].text in CLOSED
        joins = this.text == "of" and at > 0
        if token in "-–—" or token.startswith("(") or (modifies and (after_noun or at == 0)):
            return at
        if this.text in CLOSED and not joins and not (this.among("determiner") and words[at - 1].text == "of"):
            return at
        if this.adverb and (after_noun or words[at + 1] is _END or words[at + 1].text in CLOSED):
            return at + (this.text == "else")
        if token.endswith((",", ";", ":")) and not (this.adjective and not this.noun):
            return at + 1
    return len(tokens)


def head(tokens: Sequence[str]) -> Word:
    """The noun that a noun phrase is about: "law" in "the second law of motion"."""
    words = words_of(tokens)
    for at in range(1, len(tokens)):
        if (words[at].text in LINKS and not words[at].among("conjunction")) or tokens[at].startswith("("):
            passive = at > 1 and "VBN" in words[at - 1].forms and not words[at - 1].noun
            return words[at - 1 - passive]
    return words[len(tokens) - 1]
