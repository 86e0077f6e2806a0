"""Tells a template apart from an earlier one of the same name, so that it inherits no status."""

from typing import NamedTuple, Self

from .. import names
from ..objects import Object, dig


class Incarnation(NamedTuple):
    """Identifies a recreated template. Both parts are empty while it is the one that its binding was made for."""

    uid: str = ""
    """The UID that the template had when it was made again."""
    run: str = ""
    """For a Job or a Pod that was edited to run something else, a digest of that."""

    @classmethod
    def parse(cls, text: object) -> Self:
        uid, _plus, run = text.partition("+") if isinstance(text, str) else ("", "", "")
        return cls(uid, run)

    @classmethod
    def of(cls, obj: Object) -> Self:
        """Of a manifest, or of a copy."""
        return cls.parse(dig(obj, "metadata", "annotations", names.INCARNATION_ANNOTATION))

    def __str__(self) -> str:
        return f"{self.uid}+{self.run}" if self.run else self.uid
