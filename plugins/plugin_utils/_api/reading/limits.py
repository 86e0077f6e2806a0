"""Limits on the size and depth of one file or inline definition."""

from dataclasses import dataclass

from ..field_errors import FieldError, FieldPath

MAX_BYTES = 64 * 2**20
MAX_VALUES = 3_000_000
# orjson writes 255 levels at most, and an object must still fit once it is inside a Work.
MAX_LEVELS = 128


class Unreadable(Exception):
    """An error in a file or inline definition. The caller adds which one."""

    def __init__(self, problem: str, path: FieldPath = (), *, where: str = "") -> None:
        self.field_error = FieldError(path, problem)
        self.where = where
        super().__init__(str(self.field_error))


@dataclass(slots=True)
class Budget:
    """Counts one file or inline definition against the limits. Whatever a YAML alias repeats is counted again."""

    values: int = 0
    characters: int = 0

    def spend(self, path: FieldPath, *, values: int = 1, characters: int = 0, levels: int = 0) -> None:
        """Counts what is put at `path`, which reaches `levels` further down."""
        self.values += values
        self.characters += characters
        if len(path) + levels > MAX_LEVELS:
            raise Unreadable(f"is nested more than {MAX_LEVELS} levels deep", path)
        if self.values > MAX_VALUES:
            raise Unreadable(f"holds more than {MAX_VALUES:,} values, counting each use of an alias")
        if self.characters > MAX_BYTES:
            raise Unreadable(f"holds more than {MAX_BYTES // 2**20} MiB of text, counting each use of an alias")
