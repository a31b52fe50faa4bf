"""What a single English word can be. The lexicon is lemminflect's; endings decide for the words that it lacks."""

import re
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, takewhile

from formatmix.languages.screening import WordTable

TABLE = WordTable.of("en")
LISTS = {name: frozenset(words.split()) for name, words in TABLE.words.items()}
PATTERNS = {name: re.compile(pattern) for name, pattern in TABLE.patterns.items()}
AUXILIARIES = LISTS["be"] | LISTS["do"] | LISTS["have"] | LISTS["modal"]
LINKS = LISTS["preposition"] | LISTS["conjunction"] | LISTS["subordinator"]
CLOSED = AUXILIARIES | LINKS | LISTS["determiner"] | LISTS["pronoun"] | {"what", "how", "why", "be", "been"}

_LISTED_IN = {text: frozenset(name for name in LISTS if text in LISTS[name]) for text in chain(*LISTS.values())}
_NOWHERE: frozenset[str] = frozenset()
_PUNCTUATION = ",;:?!.()\"“”‘'"
_ADJECTIVE = re.compile(r".{2,}(?:ic|al|ous|ive|ary|ar|ble|less|ful|lent|ior|ory|ated|ized|ian|iac|oid)")
_ONLY_ADJECTIVE = re.compile(r".{3,}(?:ous|less|ible|[^it]able|[^rs]ful)")
_MASS = re.compile(r".*(?:ism|ide|[^o]gen|[dxr]ogen|ium|ness|ity|ics|ate|ine|ose|ing|ence|ance)")
_COUNT = re.compile(r".*(?:some|cyte|plast|meter|phore|phyte|iole|uole|cule|graph|scope|pod|troph|vore)")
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
        return not _LISTED_IN.get(self.text, _NOWHERE).isdisjoint(names)

    @property
    def abstract(self) -> bool:
        """Whether its ending marks a process or a substance."""
        return bool(_MASS.fullmatch(self.text)) or self.text.endswith(("tion", "sion", "sis", "ase", "ogy"))

    @property
    def mass(self) -> bool:
        """Whether it certainly stands without an article."""
        return not self.countable and (self.abstract or self.among("uncountable"))

    @property
    def only_verb(self) -> bool:
        return bool(self.verb) and (self.verb in LISTS["rarely_noun"] or not (self.noun or self.adjective))

    @property
    def usual_verb(self) -> bool:
        return bool(self.verb) and self.verb not in LISTS["rarely_verb"]


@lru_cache(maxsize=100_000)
def word(token: str) -> Word:
    # The import takes a second, which a Chinese bank need not pay.
    from lemminflect import getAllLemmas

    text = token.lower().strip(_PUNCTUATION)
    if text in CLOSED:
        return Word(text, known=True)
    last = text.rpartition("-")[2]
    lemmas = getAllLemmas(last) if last.isalpha() else {}
    looks_plural = bool(_PLURAL.fullmatch(last)) and not _SINGULAR.fullmatch(last)
    adverb = text in LISTS["adverb"] or (text.endswith("ly") and "NOUN" not in lemmas and "VERB" not in lemmas)
    adjective = "ADJ" in lemmas or bool(_ADJECTIVE.fullmatch(last)) or ("NOUN" not in lemmas and last.endswith("ed"))
    noun = "NOUN" in lemmas or text.endswith("ing") or not (lemmas or adjective or adverb)
    plural = noun and (looks_plural or last not in lemmas.get("NOUN", (last,)) or last == "people")
    verb = lemmas["VERB"][0] if "VERB" in lemmas and last == text else ""
    if verb and text in lemmas["VERB"] and text not in ("found", "saw", "fell", "bound", "ground", "wound"):
        verb = text
    return Word(
        text,
        known=bool(lemmas),
        noun=noun and not _ONLY_ADJECTIVE.fullmatch(last),
        plural=plural,
        countable=noun and not plural and _is_countable(last),
        adjective=adjective and (text != verb or "ADJ" in lemmas),
        adverb=adverb,
        verb=verb,
        forms=frozenset(tag for tag, forms in _inflections(verb).items() if text in forms),
    )


def _is_countable(noun: str) -> bool:
    if noun in LISTS["countable"] or _COUNT.fullmatch(noun):
        return True
    if noun in LISTS["uncountable"] or _MASS.fullmatch(noun) or _ADJECTIVE.fullmatch(noun):
        return False
    from lemminflect import getAllInflections

    # The lexicon lists a mass noun among its own plurals.
    return noun not in getAllInflections(noun, "NOUN").get("NNS", (noun,))


@lru_cache(maxsize=10_000)
def _inflections(verb: str) -> dict[str, tuple[str, ...]]:
    from lemminflect import getAllInflections

    if not verb:
        return {}
    forms = getAllInflections(verb, "VERB")
    past = forms.get("VBD", ())
    return {"VB": (verb,), "VBD": past, "VBN": forms.get("VBN", past)} | {
        tag: forms.get(tag, ()) for tag in ("VBZ", "VBG")
    }


def singular(noun: str) -> str:
    from lemminflect import getLemma

    return str(getLemma(noun, "NOUN")[0])


def conjugate(verb: str, auxiliary: str) -> str:
    """The form that replaces `do`, `does` or `did` and the verb's base form."""
    if auxiliary == "do":
        return verb
    if verb == "be":
        return f"{auxiliary} be"
    forms = _inflections(verb)["VBZ" if auxiliary == "does" else "VBD"]
    return forms[0] if forms else f"{auxiliary} {verb}"


def indefinite(phrase: str) -> str:
    """The phrase after "a" or "an", by its first sound."""
    initials = re.match(r"[A-Z]{1,3}\b(?!\s[a-z]+\s)", phrase)
    vowel = (_VOWEL_LETTER if initials else _VOWEL_SOUND).match(phrase)
    return f"{'an' if vowel else 'a'} {phrase}"


def capitalised(text: str) -> str:
    """With a capital first, unless the first word has its own case, as "pH", "mRNA", "x" and "f(x)" do."""
    first = text.split(" ", 1)[0]
    letters = "".join(takewhile(str.isalpha, first))
    variable = len(letters) == 1 and first != "a" and first[1:2] not in ("-", "'", "’", ".")
    return text if variable or first[1:] != first[1:].lower() else text[:1].upper() + text[1:]
