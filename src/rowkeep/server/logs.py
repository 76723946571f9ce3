"""Logs as JSON lines on standard error. No line holds a key, a value or a token."""

import logging
import traceback
from datetime import UTC, datetime
from typing import Any, Literal

from rowkeep.model.values import encode

type LogLevel = Literal["debug", "info", "warning", "error"]

log = logging.getLogger("rowkeep")


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, Any] = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "message": record.getMessage().encode(errors="replace").decode(),
            "pid": record.process,
            **getattr(record, "fields", {}),
        }
        if record.exc_info and (error := record.exc_info[1]):
            # An exception's own text may quote data, so only its type and its frames are logged.
            line["error"] = type(error).__name__
            frames = traceback.extract_tb(error.__traceback__)
            line["frames"] = [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames]
        return encode(line).decode()


def configure_logs(level: LogLevel) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonLines())
    # Libraries stay at warnings, since their lower levels log URLs and bodies.
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    log.setLevel(level.upper())
