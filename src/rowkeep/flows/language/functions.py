"""The `@` functions, the functions of `matchExpression`, and the predefined variables."""

import uuid
from collections.abc import Callable
from datetime import datetime
from typing import Any

from rowkeep.flows.language import dates
from rowkeep.flows.language.comparisons import contains
from rowkeep.flows.language.scope import Evaluator
from rowkeep.flows.language.transformers import length, transformer
from rowkeep.flows.language.values import ARITHMETIC, as_decimal, as_json, as_text

PREDEFINED_TIMES: dict[str, Callable[[datetime], Any]] = {
    "currentTimestamp": dates.seconds,
    "currentTime": dates.iso,
    "timestamp": dates.seconds,
}

AT_VALUES: dict[str, Evaluator] = {
    "NowSecond": lambda scope: dates.seconds(scope.now()),
    "NowMillisecond": lambda scope: dates.milliseconds(scope.now()),
    "NowIso": lambda scope: dates.iso(scope.now()),
    "Today": lambda scope: scope.now().date().isoformat(),
    "Uuid": lambda scope: str(uuid.uuid4()),
}

AT_FUNCTIONS: dict[str, Callable[[Any], Any]] = {
    "calc": lambda value: as_json(ARITHMETIC["+"](value, 0)),
    "upper": transformer("toUpperCase", []),
    "lower": transformer("toLowerCase", []),
    "length": length,
}

# Each with its number of arguments.
MATCH_FUNCTIONS: dict[str, tuple[int, Callable[..., Any]]] = {
    "exists": (1, lambda value: value is not None),
    "empty": (1, lambda value: value in (None, "", [], {})),
    "strlen": (1, lambda value: len(as_text(value))),
    "includes": (2, contains),
    "wordCount": (1, lambda value: len(as_text(value).split())),
    "startsWith": (
        2,
        lambda text, start: None not in (text, start) and as_text(text).startswith(as_text(start)),
    ),
    "isNumber": (1, lambda value: as_decimal(value) is not None),
}
