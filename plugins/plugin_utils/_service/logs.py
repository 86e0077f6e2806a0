"""The service's log: one JSON object a line, on standard output."""

import json
import logging
import sys

from .._api.errors import LOGGER, stack_of, summary_of
from .._api.times import format_micro_time


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {"time": format_micro_time(record.created), "level": record.levelname.lower()}
        if stack := getattr(record, "stack", ""):
            entry["stack"] = stack
        if record.name.startswith(LOGGER.name):
            return json.dumps({**entry, "message": record.getMessage(), **getattr(record, "fields", {})})
        # A library goes on to quote objects and errors, which may hold anything.
        entry |= {"message": record.getMessage().partition("\n")[0], "logger": record.name}
        if record.exc_info and (error := record.exc_info[1]) and error.__traceback__:
            entry |= {"error": summary_of(error), "stack": stack_of(error)}
        return json.dumps(entry)


def start_logging() -> None:
    handler = logging.StreamHandler(sys.stdout)
    handler.setFormatter(_JsonLines())
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.captureWarnings(True)
    LOGGER.setLevel(logging.INFO)


def log(message: str, level: int = logging.INFO, **fields: object) -> None:
    LOGGER.log(level, "%s", message, extra={"fields": fields})
