"""Units of measure, and quantities that are equal once converted."""

import math
import re
from typing import NamedTuple

from formatmix.matching.lexicon import names, one_of


class Unit(NamedTuple):
    dimension: str
    factor: float = 1
    offset: float = 0


class Quantity(NamedTuple):
    value: float
    decimals: int | None = 0
    unit: Unit | None = None


_FACTORS: dict[str, dict[str, float]] = {
    "ratio": {"%": 0.01, "‰": 0.001},
    "length": {"m": 1, "km": 1e3, "dm": 0.1, "cm": 0.01, "mm": 1e-3, "μm": 1e-6, "nm": 1e-9}
    | {"mi": 1609.344, "yd": 0.9144, "ft": 0.3048, "inch": 0.0254},
    "length^2": {"ha": 1e4},
    "length^3": {"L": 1e-3, "mL": 1e-6},
    "mass": {"g": 1e-3, "kg": 1, "mg": 1e-6, "tonne": 1e3, "jin": 0.5, "lb": 0.45359237, "oz": 0.028349523125},
    "time": {"s": 1, "ms": 1e-3, "min": 60, "h": 3600, "day": 86400, "week": 604800},
    "calendar": {"month": 1, "year": 12},
    "length/time": {"mph": 0.44704, "kph": 1 / 3.6},
    "force": {"N": 1, "kN": 1e3},
    "energy": {"J": 1, "kJ": 1e3, "MJ": 1e6, "cal": 4.184, "kcal": 4184, "kWh": 3.6e6}
    | {"eV": 1.602176634e-19, "keV": 1.602176634e-16, "MeV": 1.602176634e-13},
    "power": {"W": 1, "kW": 1e3, "MW": 1e6, "mW": 1e-3},
    "voltage": {"V": 1, "kV": 1e3, "mV": 1e-3},
    "current": {"A": 1, "mA": 1e-3},
    "resistance": {"Ω": 1, "kΩ": 1e3},
    "frequency": {"Hz": 1, "kHz": 1e3, "MHz": 1e6, "GHz": 1e9},
    "pressure": {"Pa": 1, "kPa": 1e3, "MPa": 1e6, "atm": 101325},
    "amount": {"mol": 1, "mmol": 1e-3},
    "degree": {"°": 1},
    "before the era": {"BC": 1},
    "in the era": {"AD": 1},
}
_SYMBOLS = {symbol: Unit(name, factor) for name, table in _FACTORS.items() for symbol, factor in table.items()} | {
    "K": Unit("temperature"),
    "°C": Unit("temperature", 1, 273.15),
    "°F": Unit("temperature", 5 / 9, 459.67 * 5 / 9),
}
_SYMBOLS |= {"° C": _SYMBOLS["°C"], "° F": _SYMBOLS["°F"], "l": _SYMBOLS["L"]}
PERCENT = _SYMBOLS["%"]

# A name, or a symbol of several letters, may be in any case. The exact symbol is looked up first: mW is not MW.
_NAMES = {symbol.lower(): unit for symbol, unit in _SYMBOLS.items() if len(symbol) > 1} | {
    name: _SYMBOLS[symbol] for symbol, listed in names("units").items() for name in listed
}
_NAMES |= {
    f"{name}s": unit
    for name, unit in _NAMES.items()
    if len(name) > 1 and name.isascii() and name not in ("ad", "ha", "ma")
}
_POWERS = {"square": 2, "sq": 2, "cubic": 3, "平方": 2, "立方": 3, "squared": 2, "cubed": 3, "2": 2, "3": 3}
_TERM = re.compile(
    rf"(?:(square|sq|cubic|平方|立方) ?)?((?ai:{one_of(list(_NAMES))})|{one_of(list(_SYMBOLS))})"
    r"(?:(?:\^|(?<=m))([23])(?!\d)| (squared|cubed))?(?:(?<![A-Za-z])|(?![A-Za-z]))"
)
_PER = re.compile(r" ?/ ?| per | an? (?=hour|second)|每")


def read_unit(text: str, start: int) -> tuple[Unit, int] | None:
    """The unit that begins at `start`, such as `km`, `square feet` or `m/s^2`, and where it ends."""
    if not (above := _TERM.match(text, start)):
        return None
    unit = _unit(above)
    if (per := _PER.match(text, above.end())) and (below := _TERM.match(text, per.end())):
        divisor = _unit(below)
        return Unit(f"{unit.dimension}/{divisor.dimension}", unit.factor / divisor.factor), below.end()
    return unit, above.end()


def _unit(term: re.Match[str]) -> Unit:
    unit = _SYMBOLS.get(term[2]) or _NAMES[term[2].lower()]
    power = _POWERS.get(term[1] or term[3] or term[4])
    return Unit(f"{unit.dimension}^{power}", unit.factor**power) if power else unit


def added(large: Quantity, small: Quantity) -> Quantity | None:
    """The sum of a quantity and a remainder in a smaller unit of the same kind."""
    if not (large.unit and small.unit and large.unit.dimension == small.unit.dimension):
        return None
    share = small.value * small.unit.factor / large.unit.factor
    is_remainder = small.unit.factor < large.unit.factor and 0 < share < 1
    return Quantity(large.value + share, None, large.unit) if is_remainder else None


def _comparable(gold: Quantity, given: Quantity) -> list[float]:
    """What the given quantity may amount to in the gold's unit."""
    if gold.unit and given.unit:
        dimensions = {gold.unit.dimension, given.unit.dimension}
        if dimensions == {"degree", "temperature"}:
            return [given.value]
        if len(dimensions) > 1:
            return []
        return [(given.value * given.unit.factor + given.unit.offset - gold.unit.offset) / gold.unit.factor]
    if gold.unit == PERCENT:
        return [given.value, given.value * 100]
    if given.unit == PERCENT:
        return [given.value / 100, given.value] if gold.value > 1 else [given.value / 100]
    return [given.value]


def equal(gold: Quantity, given: Quantity) -> bool:
    """Whether the values are the same. A unit that only one side names is taken as understood."""
    return any(math.isclose(gold.value, value, rel_tol=1e-9) for value in _comparable(gold, given))


def rounds_to(gold: Quantity, given: Quantity) -> bool:
    """Whether one is the other rounded: 0.67 for 2/3, 3.14159 for 3.14, or 62 miles for 100 km."""
    values = _comparable(gold, given)
    if gold.unit and given.unit and not _metric_pair(gold.unit, given.unit):
        return any(math.isclose(gold.value, value, rel_tol=0.005) for value in values)
    if gold.decimals is None:
        return (
            bool(given.decimals)
            and any(math.isclose(gold.value, value, rel_tol=0.011) for value in values)
            and (gold.unit != given.unit or _rounded(gold.value, given))
        )
    finer = given.decimals is None or given.decimals >= gold.decimals + 2
    coarser = gold.decimals > 0 and given.decimals is not None and _digits(given) >= 3
    if finer and gold.decimals:
        return any(_rounded(value, gold) for value in values)
    return coarser and gold.unit == given.unit and _rounded(gold.value, given)


def _metric_pair(first: Unit, second: Unit) -> bool:
    """Whether converting between the units only moves the point."""
    shift = math.log10(first.factor / second.factor)
    return first.offset == second.offset and math.isclose(shift, round(shift), abs_tol=1e-9)


def _rounded(value: float, written: Quantity) -> bool:
    return _digits(written) >= 2 and abs(value - written.value) <= 0.5 * 10.0 ** -(written.decimals or 0)


def _digits(written: Quantity) -> int:
    """How many digits are significant."""
    return len(f"{abs(written.value):.{min(written.decimals or 0, 20)}f}".replace(".", "").lstrip("0"))
