"""Tells the generated parts of a text from the rest, such as the password in a URL or in a configuration file.

To keep the whole of an earlier text would undo every edit of the rest, so only those parts are carried over.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from typing import Self

# Two renderings agree on some of these by chance, so each counts as one token.
_PEM = r"-----BEGIN [A-Z ]+-----(?s:.*?)-----END [A-Z ]+-----"
_TIME = r"\d{4}-\d\d-\d\d[T _-]\d[-+:.\dZ]*"
_TOKEN = re.compile(rf"{_PEM}|{_TIME}|[A-Za-z0-9]+|(?s:.)")
_WORD = re.compile("[A-Za-z0-9]")
# Less than this may be alike by chance: in the whole text, and between two generated parts.
_MIN_FIXED = 3
_MIN_FIXED_BETWEEN = 5
_MAX_COMPARED_TOKENS = 2000


@dataclass(frozen=True, slots=True)
class MixedText:
    """`fixed[0] + generated[0] + fixed[1] + ...`"""

    fixed: tuple[str, ...] = field(repr=False)
    generated: tuple[str, ...] = field(repr=False)

    @classmethod
    def whole(cls, text: str) -> Self:
        return cls(("", ""), (text,))

    @classmethod
    def of(cls, text: str, other: str) -> Self:
        """`text`, of which `other` is another rendering."""
        lines, other_lines = _lines(text), _lines(other)
        if len(lines) != len(other_lines):
            lines, other_lines = [_TOKEN.findall(text)], [_TOKEN.findall(other)]
        fixed, generated = [""], []
        for line, other_line in zip(lines, other_lines, strict=True):
            first, *rest = _pieces(line, other_line)
            fixed[-1] += first
            generated += rest[::2]
            fixed += rest[1::2]
        is_mixed = any(_is_telling(piece, _MIN_FIXED) for piece in fixed)
        return cls(tuple(fixed), tuple(generated)) if is_mixed else cls.whole(text)

    def joined(self, parts: Sequence[str]) -> str:
        """The text with other generated parts."""
        return "".join(piece + part for piece, part in zip(self.fixed, [*parts, ""], strict=True))

    def parts_in(self, earlier: str) -> list[str | None]:
        """What an earlier text has for each generated part; None where that cannot be told."""
        if not any(self.fixed):
            return [earlier]
        parts: list[str | None] = []
        position = 0
        for index, part in enumerate(self.generated):
            end = re.escape(self.fixed[index + 1][:1]) or "(?m:$)"
            pattern = rf"({_PEM}|{_TIME}|.{{{len(part)}}}|\S+?)(?={end})"
            in_place = re.compile(re.escape(self.fixed[index]) + pattern).match(earlier, position)
            found = in_place or self._after_label(index, pattern, earlier)
            parts.append(found[1] if found else None)
            position = found.end() if found else position
        return parts

    def _after_label(self, index: int, pattern: str, earlier: str) -> re.Match[str] | None:
        """The one place that follows the same last line of words, such as `password: `."""
        lines = self.fixed[index].splitlines(keepends=True)
        last = max((number for number, line in enumerate(lines) if _WORD.search(line)), default=None)
        if last is None:
            return None
        label = ("(?m:^)" if last or not index else "") + re.escape("".join(lines[last:]))
        places = re.finditer(label + pattern, earlier)
        found = [place for place in places if not any(place[0] in piece for piece in self.fixed)]
        return found[0] if len(found) == 1 else None


def _lines(text: str) -> list[list[str]]:
    lines: list[list[str]] = [[]]
    for token in _TOKEN.findall(text):
        lines[-1].append(token)
        if token == "\n":
            lines.append([])
    return lines


def _pieces(tokens: list[str], others: list[str]) -> Iterator[str]:
    """By turns what the two have in common and what only `tokens` has, beginning and ending with the former."""
    head = _common_length(tokens, others)
    yield "".join(tokens[:head])
    if tokens == others:
        return
    tail = _common_length(tokens[head:][::-1], others[head:][::-1])
    middle, other_middle = tokens[head : len(tokens) - tail], others[head : len(others) - tail]
    position = 0
    if len(middle) + len(other_middle) <= _MAX_COMPARED_TOKENS:
        for start, _other_start, size in SequenceMatcher(None, middle, other_middle, False).get_matching_blocks():
            if _is_telling(common := "".join(middle[start : start + size]), _MIN_FIXED_BETWEEN):
                yield from ("".join(middle[position:start]), common)
                position = start + size
    yield from ("".join(middle[position:]), "".join(tokens[len(tokens) - tail :]))


def _common_length(tokens: list[str], others: list[str]) -> int:
    differing = (index for index, (one, other) in enumerate(zip(tokens, others, strict=False)) if one != other)
    return next(differing, min(len(tokens), len(others)))


def _is_telling(piece: str, length: int) -> bool:
    return len(piece) >= length and bool(_WORD.search(piece))
