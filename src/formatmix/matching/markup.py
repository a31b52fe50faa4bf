"""Strip Markdown, LaTeX and HTML from a text, and fold its character forms. Letter case stays."""

import re
import unicodedata

from formatmix.matching.lexicon import Pattern, replacements
from formatmix.matching.numerals import in_digits

BOX_OPEN, BOX_CLOSE = "⟦", "⟧"
"""What stands around the content of `\\boxed{}` or of an answer tag."""

_MAY_NEED_WORK = re.compile(r"""[^A-Za-z0-9\u4e00-\u9fff。、 ,.?!:;'"()=+/%^-]|  |^ ?- """)
# UTF-8 that was read as Windows-1252, as in `DÃ¡in` or `10â€“12`.
_MISREAD = re.compile(r"[ÂÃ][\xa0-\xbf]|â€[“”˜™œ¦]")
_RAISED = re.compile(r"[⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻]+")
_VULGAR = re.compile(r"(?<=\d)(?=[¼-¾⅐-⅞])")
_ACCENTS = re.compile(r"(?<=[A-Za-z])(?!\u030a(?![a-z]))[\u0300-\u036f]+")  # The ring of the unit Å stays.
# The space keeps a Chinese comma between two numbers from becoming a thousands separator.
_BEFORE_FOLDING = str.maketrans({"，": ", ", "；": "; ", "？": "? ", "！": "! ", "º": "°", "˚": "°"})
_AFTER_FOLDING = str.maketrans(
    {"−": "-", "‐": "-", "⁄": "/", "÷": "/", "’": "'", "‘": "'", "“": '"', "”": '"', "⋅": "·"}
    | dict.fromkeys("\u200b\u200c\u200d\ufe0f\ufeff\u00ad")
)

_SYMBOLS = {
    **{"times": "×", "cdot": "·", "div": "/", "pi": "π", "sqrt": "√", "circ": "°", "degree": "°", "approx": "≈"},
    **{"mu": "μ", "Omega": "Ω", "alpha": "α", "beta": "β", "gamma": "γ", "theta": "θ", "lambda": "λ", "infty": "∞"},
    **{"omega": "ω", "rho": "ρ", "sigma": "σ", "epsilon": "ε", "phi": "φ", "Delta": "Δ", "AA": "Å", "cup": "∪"},
    **{"sharp": "♯", "flat": "♭", "to": "→", "rightarrow": "→", "lt": "<", "gt": ">", "displaystyle": ""},
    **{"le": "≤", "leq": "≤", "ge": "≥", "geq": "≥", "neq": "≠", "pm": "±", "left": "", "right": "", "quad": " "},
}
_ARGUMENT = r"\s?\{([^{}]{0,300})\}"
_STYLED = re.compile(rf"\\(?:text[a-z]{{0,4}}|math[a-z]{{2,3}}|operatorname|mbox|bm|ce){_ARGUMENT}|_{_ARGUMENT}")
_FRACTION = re.compile(rf"\\[dt]?frac(?:{_ARGUMENT}{_ARGUMENT}|(\d)(\d))")
_ROOT_OR_POWER = re.compile(rf"([√^]){_ARGUMENT}")
_BOXED = re.compile(rf"\\(?:boxed|fbox){_ARGUMENT}")
_ATOM = re.compile(r"-?[\d.]+|\\?[A-Za-z]+|[√π°][\d.]*")
_COMMAND = re.compile(r"\\([A-Za-z]+|.)")
_NESTING = 3

_TAG = re.compile(r"</?(?:b|i|u|p|em|strong|code|span|div|sub|br|response)\s?/?>|<\|\w{1,20}\|>|</s>", re.I)
# Solutions in the style of GSM8K repeat each sum for a calculator, as in `<<6*7=42>>`.
_CALCULATOR_CALL = re.compile(r"<<[^<>=\n]{1,100}=[^<>\n]{1,40}>>")
_POWER_STARS = re.compile(r"(?<=[\da-z)])\*\*(?=\d)")
# `$x + 1$` is a formula, but `$5 or $6` holds two prices.
_MATH = re.compile(r"(?<!\\)\$\$?((?!\d)[^$]{1,300}|[^$]{0,300}[^$\s])(?<!\\)\$\$?(?!\d)")
# The marks of bold, italics, code, headings, quotes and bullets. Those of `2*3`, `____` and `> 5` stay.
_DECORATION = re.compile(
    r"`|\$(?! ?\.?\d)|\*\*+|(?<![A-Za-z0-9) ])\*|(?<= )\*(?! )|(?<! )\*(?![A-Za-z0-9(])"
    r"|(?<!\w)_{1,2}(?=[^\W_])|(?<=[^\W_])_{1,2}(?!_)"
    r"|^[ \t]{0,8}(?:\#{1,6}|>(?! \d)|[-•]) ",
    re.M,
)
_STRUCK = re.compile(r"~~[^~\n]{1,200}~~")
# The hour of `nine o'clock` or `half past three`, which the rewrites need in digits.
_HOUR = Pattern("<<hour_in_words>>")
_TABLE_ROW = re.compile(r"^ ?\| ([^\n]+ \| [^\n]+) \| ?$", re.M)
_SPACES = re.compile(r"[^\S\n]+")
_LINE_BREAKS = re.compile(r" ?\n(?: ?(\n))?\s*")


def plain(text: str) -> str:
    """The text as a reader sees it rendered, with single spaces and at most one empty line in a row.

    Wordings that a language's `rewrites` list, such as `plus or minus`, become the sign or digits that they stand for.
    """
    text = _without_markup(text) if _MAY_NEED_WORK.search(text) else text.strip()
    text = _HOUR.sub(lambda hour: in_digits(hour[0])[-1], text)
    for found, written in replacements("rewrites"):
        text = found.sub(written, text)
    return text


def without_accents(text: str) -> str:
    """The text without accents on Latin letters, and with full-width and other compatibility forms folded."""
    decomposed = unicodedata.normalize("NFKD", text)
    return unicodedata.normalize("NFC", _ACCENTS.sub("", decomposed))


def _without_markup(text: str) -> str:
    text = _CALCULATOR_CALL.sub("", text)
    # Without a space, `3$10^8$` would become 310^8.
    text = re.sub(r"(?<=\d)(?=\$10\^)", " ", text)
    text = _MATH.sub(r"\1", text)
    if not text.isascii():
        text = _MISREAD.sub(lambda misread: misread[0].encode("cp1252").decode(), text)
        text = _VULGAR.sub(" ", _RAISED.sub(r"^\g<0>", text)).translate(_BEFORE_FOLDING)
        text = without_accents(text).translate(_AFTER_FOLDING)
    if "\\" in text or "{" in text:
        text = _without_latex(text)
    if "<" in text:
        text = _TAG.sub("", text.replace("<answer>", BOX_OPEN).replace("</answer>", BOX_CLOSE))
    text = _STRUCK.sub("", text)
    text = _POWER_STARS.sub("^", text)
    text = _DECORATION.sub("", text)
    text = _SPACES.sub(" ", text)
    text = _TABLE_ROW.sub(lambda row: row[1].replace(" | ", " - "), text)
    return _LINE_BREAKS.sub(r"\n\1", text).strip()


def _without_latex(text: str) -> str:
    text = _COMMAND.sub(lambda match: _SYMBOLS.get(match[1], match[0]), text.replace("{,}", ",").replace("{~", "{ "))
    for _ in range(_NESTING):
        text = _STYLED.sub(lambda match: match[1] or match[2] or "", text)
        text = _ROOT_OR_POWER.sub(lambda match: match[1] + _grouped(match[2]), text)
        text = _FRACTION.sub(_fraction, text)
    text = _BOXED.sub(rf"{BOX_OPEN}\1{BOX_CLOSE}", text)
    return _COMMAND.sub(_unknown_command, text).replace("^°", "°")


def _grouped(argument: str) -> str:
    return argument if _ATOM.fullmatch(argument) else f"({argument})"


def _fraction(match: re.Match[str]) -> str:
    above, below = (part for part in match.groups() if part is not None)
    is_mixed_number = match.string[match.start() - 1 : match.start()].isdecimal()
    return f"{' ' if is_mixed_number else ''}{_grouped(above)}/{_grouped(below)}"


def _unknown_command(match: re.Match[str]) -> str:
    name = match[1]
    return "" if name in "()[]!" else " " if name in ",;:" else name
