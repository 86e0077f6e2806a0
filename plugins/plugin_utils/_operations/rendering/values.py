"""A chart's values: read, merged for each member, and kept out of messages. Any of them may come from a vault."""

import base64
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

from ..._api.field_errors import did_you_mean, refusal, wrong_type
from ..._api.objects import Object
from ..._api.reading.documents import decoded, documents
from ..._api.reading.limits import Budget, Unreadable
from ..._api.reading.values import plain
from ..._api.redaction import MASK
from .members import MemberProfile

# JSON may hold these as they are, but helm reads it as YAML, which refuses them or takes them for line breaks.
_SPECIAL_IN_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
_TEMPLATE_LOCATION = re.compile(r"([\w.-]+/templates/[\w./-]+(?::\d+)*)")
# A program may quote only a part of a value. To mask less than this would garble ordinary words.
_PART_LENGTH = 6
_WORD_LENGTH = 3


@dataclass(frozen=True, slots=True)
class ClusterValues:
    """Values for the members that have one of the names, if any is given, and all of the labels."""

    clusters: Sequence[str]
    labels: Mapping[str, str]
    layers: Sequence[Object] = field(repr=False)

    def picks(self, member: MemberProfile) -> bool:
        return (not self.clusters or member.name in self.clusters) and self.labels.items() <= member.labels.items()


@dataclass(frozen=True, slots=True)
class ChartValues:
    """Layers of values. A later one wins."""

    common: Sequence[Object] = field(default=(), repr=False)
    by_cluster: Sequence[ClusterValues] = ()

    def for_member(self, member: MemberProfile | None) -> bytes:
        """The text to give helm."""
        own = [layer for entry in self.by_cluster if member and entry.picks(member) for layer in entry.layers]
        text = json.dumps(reduce(_merged, [*self.common, *own], {}), ensure_ascii=False, sort_keys=True)
        return _SPECIAL_IN_YAML.sub(lambda found: f"\\u{ord(found[0]):04x}", text).encode()

    def idle_entries(self, members: Sequence[MemberProfile]) -> Iterator[str]:
        """A warning for each name or entry that picks no member."""
        names = {member.name for member in members}
        for index, entry in enumerate(self.by_cluster):
            subject = f"helm.cluster_values[{index}]"
            unknown = [name for name in entry.clusters if name not in names]
            for name in unknown:
                yield f"{subject}: {name} is no member that the task can use{did_you_mean(name, names) or '.'}"
            if not unknown and not any(map(entry.picks, members)):
                yield f"{subject} picks no member that the task can use. Check its labels."

    def mask(self, message: str) -> str:
        """Helm's message without these values, or any sizeable part of one. The names of templates stay."""
        layers = [*self.common, *(layer for entry in self.by_cluster for layer in entry.layers)]
        texts = set(_texts(layers))
        pieces = _TEMPLATE_LOCATION.split(message)
        return "".join(piece if index % 2 else _masked(piece, texts) for index, piece in enumerate(pieces))


def read_values(given: bytes | Mapping[str, Any], source: str) -> list[Object]:
    """The layers in a file, one for each of its documents, or in an option."""
    try:
        found = documents(decoded(given), Budget()) if isinstance(given, bytes) else [plain(given, Budget())]
    except Unreadable as error:
        raise refusal(", ".join(filter(None, (source, error.where))), [error.field_error]) from None
    layers = [layer for layer in found if layer is not None]
    if errors := [wrong_type((), "a mapping of values", layer) for layer in layers if not isinstance(layer, dict)]:
        raise refusal(source, errors[:1])
    return layers


def _merged(base: Any, layer: Any) -> Any:
    """As helm merges its files. A null stays, since it removes the chart's own default."""
    if isinstance(base, dict) and isinstance(layer, dict):
        return base | {key: _merged(base.get(key), value) for key, value in layer.items()}
    return layer


def _texts(value: Any) -> Iterator[str]:
    """The forms in which helm or a chart is likely to print each value."""
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _texts(inner)
    elif isinstance(value, str) and len(value) >= _WORD_LENGTH:
        yield from (value, json.dumps(value, ensure_ascii=False)[1:-1], base64.b64encode(value.encode()).decode())
    elif isinstance(value, int | float) and not isinstance(value, bool) and len(str(value)) >= _WORD_LENGTH:
        yield from (str(value), f"{value:,}", re.sub("0*e", "e", f"{value:.15e}"))


def _masked(message: str, texts: Iterable[str]) -> str:
    hidden: set[int] = set()
    windows = [message[start : start + _PART_LENGTH] for start in range(len(message) - _PART_LENGTH + 1)]
    for text in texts:
        if len(text) < _PART_LENGTH:
            spans = [found.span() for found in re.finditer(rf"(?<![^\W_]){re.escape(text)}(?![^\W_])", message)]
        else:
            parts = {text[start : start + _PART_LENGTH] for start in range(len(text))}
            spans = [(start, start + _PART_LENGTH) for start, window in enumerate(windows) if window in parts]
        hidden.update(position for span in spans for position in range(*span))
    blanked = "".join("\0" if position in hidden else character for position, character in enumerate(message))
    return re.sub("\0+", MASK, blanked)
