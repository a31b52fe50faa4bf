"""Units of measure, as pint knows them, and quantities that are equal once converted."""

import math
import re
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from formatmix.matching.lexicon import Pattern, cached_by_language, compiled, names, one_of, values, words

if TYPE_CHECKING:
    from pint import UnitRegistry


class Unit(NamedTuple):
    dimension: str
    factor: float = 1
    offset: float = 0
    as_force: "Unit | None" = None
    """The unit if its `lb` means a pound of force, as it often does in engineering."""


class Quantity(NamedTuple):
    value: float
    step: float = 1
    """What the last written digit is worth: 0.01 for 3.14, and 0 for a fraction, which is not rounded."""
    unit: Unit | None = None

    @property
    def is_measured(self) -> bool:
        return self.unit is not None or not self.value.is_integer()


PERCENT = Unit("", 0.01)
_DEGREE, _TEMPERATURE = "radian", "kelvin"
_NOT_IN_PINT = ("dollar", "euro", "yuan", "BC", "AD")
# What stands between the terms of `m/s`, `J/(kg K)`, `ft-lb` or `miles an hour`.
_JOIN = Pattern(r"(?P<per>\ ?/\ ?\(?|<<per>>) | \ ?[·*]\ ? | [-\ ]")
_MOST_TERMS = 6


@cached_by_language
def _unit_names() -> dict[str, str]:
    """For each name in a language's table, the unit as pint calls it."""
    return {name: unit for unit, listed in names("units").items() for name in listed}


@cached_by_language
def _term_pattern() -> re.Pattern[str]:
    """One term of a unit: `km`, `square feet`, `s^-2`, `m3`, `metres cubed`."""
    return compiled(
        rf"""(?:(?P<power_before>{one_of(list(values("powers_before")))})\.?\ ?)?
        (?P<name>(?ai:{one_of(list(_unit_names()))})(?:(?<![A-Za-z])|(?![A-Za-z])) | [%‰°] | [A-Za-zμΩÅ]{{1,20}}+)
        (?: (?:\^\(?|(?<=[mst]))(?P<exponent>-?[1-4])(?![\d.]\d|\d)\)?
          | \ (?P<power_after>{one_of(list(values("powers_after")))}) )?"""
    )


@cache
def _registry() -> "UnitRegistry[Any]":
    from pint import UnitRegistry

    registry: UnitRegistry[Any] = UnitRegistry()
    parts = ("cent = dollar / 100", "penny = pound / 100", "jiao = yuan / 10", "fen = yuan / 100", "jin = 500 g")
    for definition in (*(f"{name} = [{name}]" for name in _NOT_IN_PINT), *parts):
        registry.define(definition)
    return registry


@cached_by_language
def _known_as(name: str) -> str | None:
    """Pint's name for a unit, or None for a word that is no unit."""
    if name.lower() in _unit_names():
        return _unit_names()[name.lower()]
    # Pint has a unit for almost any short word, such as `at`, `in` and `as`. Their capitals are often real units.
    ordinary = {word for word in words("function") if len(word) > 1} | {*words("not_units")}
    if name in ordinary or (len(name) > 2 and name.lower() in ordinary):
        return None
    # The case as written comes first, since mJ is not MJ.
    spellings = (name, name[0].lower() + name[1:], name.lower()) if len(name) > 1 else (name,)
    for spelling in spellings:
        for prefix, unit, _ in _registry().parse_unit_name(spelling):
            return prefix + unit
    return None


@lru_cache(maxsize=4096)
def unit_of(expression: str) -> Unit | None:
    """The unit that pint reads in an expression such as `meter * second ** -2`."""
    from pint import PintError

    try:
        zero, one = (_registry().Quantity(n, _registry().parse_units(expression)).to_root_units() for n in (0.0, 1.0))
    except (PintError, ArithmeticError, ValueError):
        return None
    as_force = re.sub(r"\bpound\b", "lbf", expression)
    dimension = "" if one.unitless else " ".join(sorted(f"{one.units:C}".split("*")))
    factor = one.magnitude - zero.magnitude
    return Unit(dimension, factor, zero.magnitude, unit_of(as_force) if as_force != expression else None)


def read_unit(text: str, start: int) -> tuple[Unit, int] | None:
    """The unit that begins at `start`, and where it ends. All that follows a slash divides, as in `J/kg K`."""
    terms: list[str] = []
    end, sign = start, 1
    while len(terms) < _MOST_TERMS and (term := _term_pattern().match(text, start)):
        # `in` is the inch only where no word follows it.
        is_inch = term["name"] == "in" and not text[term.end() : term.end() + 2].strip().isalnum()
        name = "inch" if is_inch else _known_as(term["name"])
        if not name:
            break
        power = _power_of(term) * sign
        terms.append(name if power == 1 else f"{name} ** {power}")
        end = term.end()
        # `5% a year` is 5%, and the N of `30° N` is no newton.
        if name in ("percent", "degree", *_NOT_IN_PINT) or not (join := _JOIN.match(text, end)):
            break
        start, sign = join.end(), -1 if join["per"] else sign
    unit = unit_of(" * ".join(terms)) if terms else None
    return (unit, end) if unit else None


def _power_of(term: re.Match[str]) -> int:
    in_words = values("powers_before").get(term["power_before"]) or values("powers_after").get(term["power_after"])
    return int(term["exponent"] or in_words or 1)


def added(large: Quantity, small: Quantity) -> Quantity | None:
    """The sum of a quantity and a remainder in a smaller unit of the same kind, such as 1 h and 30 min."""
    if not (large.unit and small.unit and large.unit.dimension == small.unit.dimension):
        return None
    share = small.value * small.unit.factor / large.unit.factor
    is_remainder = small.unit.factor < large.unit.factor and 0 < share < 1
    return Quantity(large.value + share, 0, large.unit) if is_remainder else None


def amounts(gold: Quantity, given: Quantity) -> list[float]:
    """What the given quantity may amount to in the gold's unit. A unit that only one side names is understood."""
    if gold.unit and given.unit:
        if {gold.unit.dimension, given.unit.dimension} == {_DEGREE, _TEMPERATURE}:
            return [given.value]
        pairs = ((gold.unit, given.unit), (gold.unit.as_force, given.unit), (gold.unit, given.unit.as_force))
        return [
            (given.value * theirs.factor + theirs.offset - ours.offset) / ours.factor
            for ours, theirs in pairs
            if ours and theirs and ours.dimension == theirs.dimension
        ]
    if gold.unit == PERCENT:
        return [given.value, given.value * 100]
    if given.unit == PERCENT:
        return [given.value / 100, given.value] if abs(gold.value) > 1 else [given.value / 100]
    return [] if given.unit and given.unit.dimension == "BC" else [given.value]


def equal(gold: Quantity, given: Quantity) -> bool:
    return any(math.isclose(gold.value, value, rel_tol=1e-9) for value in amounts(gold, given))
