"""What a single English word can be. The lexicon is lemminflect's; endings decide for the words that it lacks."""

import re
from dataclasses import dataclass
from functools import lru_cache

from formatmix.corpus.rules.frame import read_table

TABLE = read_table(__file__, "words.toml")
LISTS = {name: frozenset(words.split()) for name, words in TABLE["words"].items()}
AUXILIARIES = LISTS["be"] | LISTS["do"] | LISTS["have"] | LISTS["modal"]
LINKS = LISTS["preposition"] | LISTS["conjunction"] | LISTS["subordinator"]
CLOSED = AUXILIARIES | LINKS | LISTS["determiner"] | LISTS["pronoun"] | {"what", "how", "why", "be", "been"}

_PUNCTUATION = ",;:?!.()\"“”‘'"
_ADJECTIVE = re.compile(r".{2,}(?:ic|al|ous|ive|ary|ar|ble|less|ful|lent|ior|ory|ated|ized)")
_PLURAL = re.compile(r".*(?:[^sui']s|ae|[^i]ria|dria|cilia|phyla|mata|zoa|lei|oli|ungi|chi|illi|occi)")
_SINGULAR = re.compile(r".*(?:ics|gas|lens|pancreas|deferens|diabetes|herpes|rabies|measles|mars|malaria|uria)")
_VOWEL_SOUND = re.compile(
    r"(?i:(?!uni[^nmd]|u[bcfklrst][aeiou]|eu|one\b|uv)[aeiou]|hour|honest|heir|x-|[mr]r?na\b)|8|1[18]\b"
)
_VOWEL_LETTER = re.compile(r"[AEFHILMNORSX](?:[A-Z]{1,2})?\b")


@dataclass(frozen=True, slots=True)
class Word:
    text: str
    """In lower case, without the punctuation around it."""
    known: bool = False
    noun: bool = False
    plural: bool = False
    countable: bool = False
    """A singular that cannot stand without an article."""
    adjective: bool = False
    adverb: bool = False
    verb: str = ""
    """The base form, if it can be a verb."""
    forms: frozenset[str] = frozenset()
    """Which forms of that verb it is: VB, VBZ, VBD, VBN, VBG."""

    def among(self, *names: str) -> bool:
        return any(self.text in LISTS[name] for name in names)

    @property
    def only_verb(self) -> bool:
        return bool(self.verb) and (self.verb in LISTS["rarely_noun"] or not (self.noun or self.adjective))

    @property
    def usual_verb(self) -> bool:
        return bool(self.verb) and self.verb not in LISTS["rarely_verb"]


@lru_cache(maxsize=100_000)
def word(token: str) -> Word:
    # The import takes a second, which a Chinese bank need not pay.
    from lemminflect import getAllInflections, getAllLemmas

    text = token.lower().strip(_PUNCTUATION)
    if text in CLOSED:
        return Word(text, known=True)
    last = text.rpartition("-")[2]
    lemmas = getAllLemmas(last) if last.isalpha() else {}
    looks_plural = bool(_PLURAL.fullmatch(last)) and not _SINGULAR.fullmatch(last)
    adverb = text in LISTS["adverb"] or (text.endswith("ly") and "NOUN" not in lemmas and "VERB" not in lemmas)
    if not lemmas:
        adjective = bool(_ADJECTIVE.fullmatch(last))
        return Word(text, noun=not adjective and not adverb, plural=looks_plural, adjective=adjective, adverb=adverb)
    verb = lemmas["VERB"][0] if "VERB" in lemmas and last == text else ""
    if text in lemmas.get("VERB", ()) and text not in ("found", "saw", "fell", "bound", "ground", "wound"):
        verb = text
    plural = "NOUN" in lemmas and (looks_plural or last not in lemmas["NOUN"] or last == "people")
    return Word(
        text,
        known=True,
        noun="NOUN" in lemmas or text.endswith("ing"),
        plural=plural,
        countable=not plural and last not in getAllInflections(last, "NOUN").get("NNS", (last,)),
        adjective="ADJ" in lemmas or ("NOUN" not in lemmas and last.endswith("ed")),
        adverb=adverb,
        verb=verb,
        forms=frozenset(tag for tag in ("VB", "VBZ", "VBD", "VBN", "VBG") if verb and text in _inflections(verb, tag)),
    )


def _inflections(verb: str, tag: str) -> tuple[str, ...]:
    from lemminflect import getInflection

    return (verb,) if tag == "VB" else tuple(getInflection(verb, tag, inflect_oov=False))


@lru_cache(maxsize=10_000)
def conjugate(verb: str, auxiliary: str) -> str:
    """The form that replaces `do`, `does` or `did` and the verb's base form."""
    if auxiliary == "do":
        return verb
    forms = _inflections(verb, "VBZ" if auxiliary == "does" else "VBD")
    return forms[0] if forms else f"{auxiliary} {verb}"


def indefinite(phrase: str) -> str:
    """The phrase after "a" or "an", by its first sound."""
    initials = re.match(r"[A-Z]{1,3}\b(?!\s[a-z]+\s)", phrase)
    vowel = (_VOWEL_LETTER if initials else _VOWEL_SOUND).match(phrase)
    return f"{'an' if vowel else 'a'} {phrase}"


def capitalised(text: str) -> str:
    """With a capital first, unless the first word has its own case, as "pH" and "mRNA" do."""
    first = text.split(" ", 1)[0]
    return text if first[1:] != first[1:].lower() else text[:1].upper() + text[1:]
