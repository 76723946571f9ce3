"""Seeded damage to valid text and valid arguments."""

from datetime import UTC, datetime, timedelta

from tests.support.expecting import nested

_FRAGMENTS = (
    *"{}[]()<>|%@$.,:;\\/'\"`~!?*+-=^&#_ \t\n\r0179eEdmswyTZ",
    *("{{", "}}", "**", "..", "\\.", "&&", "||", "==", "%00", "%ff", "\\u0000", "\\ud800", "&a ", "*a", "!!"),
    *("\0", "\x7f", "\x85", "\u2028", "\ufeff", "é", "İ", "ß", "²", "٣", "客", "😀", "••••••••"),
    *("null", "true", "NaN", "Infinity", "1e999", "1e-999", "-0", "0.0", "9" * 20, "9" * 400, "9" * 5_000),
)
_JSON = (
    *(
        None,
        True,
        False,
        0,
        -1,
        1,
        2,
        1_001,
        2**31,
        2**53 + 1,
        2**63,
        -(2**63) - 1,
        10**400,
        0.5,
        -0.0,
        1e308,
    ),
    *("", " ", "a", "n", "$key", "password", "forever", "off", "1ms", "100000w", "store:0", "x" * 2_001),
    *(
        "0001-01-01T00:00:00+23:59",
        "9999-12-31T23:59:59-23:59",
        "9999-12-31T23:59:59Z",
        "1960-01-01T00:00:00Z",
    ),
    *(
        [],
        {},
        [[]],
        [None],
        [""],
        ["a", "a"],
        {"": None},
        {"$in": []},
        {"$not": {}},
        {"$ref": "#"},
        nested(101),
    ),
    *_FRAGMENTS[-22:],
)
_PYTHON_ONLY = (
    *(float("nan"), float("inf"), b"\xff", "\ud800", {1}, (1,), {1: 2}, object(), 1j, 10**5_000),
    *(datetime.min, datetime.max.replace(tzinfo=UTC), timedelta.max, timedelta(0)),
)


def mutate_text(rng, text, others=()):
    for _ in range(rng.choice((1, 1, 2, 4))):
        start = rng.randint(0, len(text))
        end = min(len(text), start + rng.choice((0, 1, 1, 3, 12)))
        donor = rng.choice(others or [text])
        place = rng.randint(0, len(donor))
        choices = (
            "",
            rng.choice(_FRAGMENTS),
            text[start:end] * rng.choice((2, 50)),
            donor[place : place + 15],
        )
        text = text[:start] + rng.choices(choices, (2, 5, 1, 2))[0] + text[end:]
    return text


def mutate(rng, value, names=(), *, only_json=False):
    """A copy that differs in one place. `names` are fields that an object may gain."""
    junk = rng.choice(_JSON if only_json else _JSON + _PYTHON_ONLY)
    if names and (not value or rng.random() < 0.3):
        return value | {rng.choice(names): junk}
    if type(value) is dict and value and (names or rng.random() < 0.85):
        name = rng.choice(list(value))
        rest = {each: value[each] for each in value if each != name}
        if (roll := rng.random()) < 0.15:
            return rest if roll < 0.05 else rest | {mutate_text(rng, str(name)): value[name]}
        return value | {name: mutate(rng, value[name], only_json=only_json)}
    if type(value) is list and value and rng.random() < 0.8:
        place = rng.randrange(len(value))
        return [*value[:place], mutate(rng, value[place], only_json=only_json), *value[place + 1 :]]
    return mutate_text(rng, value) if type(value) is str and rng.random() < 0.5 else junk
