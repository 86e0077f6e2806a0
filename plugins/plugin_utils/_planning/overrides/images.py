"""Image references, taken apart as registry/repository:tag@digest."""

import re
from dataclasses import dataclass, replace
from typing import Any, Self

from .json_patch import Inapplicable

_HOST_LABEL = r"[a-zA-Z0-9]+(?:-+[a-zA-Z0-9]+)*"
_HOST = rf"(?:{_HOST_LABEL}(?:\.{_HOST_LABEL})*|\[[a-fA-F0-9:]+\])(?::[0-9]+)?"
_SEGMENT = r"[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*"
_TAG = re.compile(r"\w[\w.-]{0,127}", re.ASCII)
_DIGEST = re.compile(r"[A-Za-z][A-Za-z0-9]*(?:[-_+.][A-Za-z][A-Za-z0-9]*)*:[0-9a-fA-F]{32,}")
_VERSION = re.compile(rf"(?P<tag>{_TAG.pattern})(?:@(?P<digest>{_DIGEST.pattern}))?", re.ASCII)
_REFERENCE = re.compile(
    rf"(?P<name>(?:{_HOST}/)?{_SEGMENT}(?:/{_SEGMENT})*)"
    rf"(?::(?P<tag>{_TAG.pattern}))?"
    r"(?:@(?P<digest>sha256:[0-9a-f]{64}|sha384:[0-9a-f]{96}|sha512:[0-9a-f]{128}))?",
    re.ASCII,
)


@dataclass(frozen=True, slots=True)
class Image:
    registry: str
    repository: str
    tag: str
    digest: str

    @classmethod
    def parse(cls, text: object) -> Self | None:
        found = _REFERENCE.fullmatch(text) if isinstance(text, str) else None
        return cls(*_split_name(found["name"]), found["tag"] or "", found["digest"] or "") if found else None

    def edited(self, component: str, operator: str, value: str) -> Self | None:
        """None where the result would be no tag or digest, which Karmada passes over too."""
        match component:
            case "Registry":
                return replace(self, registry=_edited(self.registry, operator, value))
            case "Repository":
                return replace(self, repository=_edited(self.repository, operator, value))
            case "Tag" if operator == "remove":
                return replace(self, tag="", digest="")
            case "Tag":
                return self._at(_edited(self.tag or self.digest, operator, value))
        raise Inapplicable(f"the component {component!r} is not Registry, Repository or Tag")

    def _at(self, version: str) -> Self | None:
        """A runtime pulls by digest, so one that stayed beside another tag would go on running the old image."""
        if version == self.tag != "":
            return self
        if found := _VERSION.fullmatch(version):
            return replace(self, tag=found["tag"], digest=found["digest"] or "")
        return replace(self, tag="", digest=version) if _DIGEST.fullmatch(version) else None

    def __str__(self) -> str:
        name = f"{self.registry}/{self.repository}" if self.registry else self.repository
        return name + (f":{self.tag}" if self.tag else "") + (f"@{self.digest}" if self.digest else "")


def without_regained_digests(rendered: Any, sent: Any, template: bytes) -> Any:
    """`rendered`, but with each image that was `sent` without the digest that the `template` has, left as it was sent.

    Release 0.1.0 and Karmada dropped it, and putting it back would restart pods that nobody has changed.
    """
    if isinstance(rendered, dict) and isinstance(sent, dict):
        return {key: without_regained_digests(inner, sent.get(key), template) for key, inner in rendered.items()}
    if isinstance(rendered, list) and isinstance(sent, list) and len(rendered) == len(sent):
        return [without_regained_digests(*pair, template) for pair in zip(rendered, sent, strict=True)]
    image = Image.parse(rendered) if rendered != sent else None
    if image and image.tag and f"{sent}@{image.digest}" == rendered and image.digest.encode() in template:
        return sent
    return rendered


def _split_name(name: str) -> tuple[str, str]:
    first, slash, rest = name.partition("/")
    is_host = "." in first or ":" in first or first == "localhost"
    return (first, rest) if slash and is_host else ("", name)


def _edited(part: str, operator: str, value: str) -> str:
    return {"add": part + value, "replace": value, "remove": ""}.get(operator, part)
