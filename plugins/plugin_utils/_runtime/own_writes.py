"""Recognizes the watch event of a status that we have just written, so that it costs no second reconcile."""

import contextlib
from collections.abc import Iterator

from .._api.objects import Object
from .._api.patches import merge_diff, same


class OwnStatusWrites:
    def __init__(self) -> None:
        self._awaited: dict[str, Object] = {}

    @contextlib.contextmanager
    def awaiting(self, obj: Object, status: Object) -> Iterator[None]:
        """Around the write, whose echo comes by the watch or by the reply, whichever is first."""
        uid = obj["metadata"]["uid"]
        self._awaited[uid] = status
        try:
            yield
        finally:
            self._awaited.pop(uid, None)

    def is_echo(self, old: Object | None, new: Object | None) -> bool:
        """Not if the server has stored another status than we sent, or somebody's edit has come with it."""
        if old is None or new is None or (status := self._awaited.get(new["metadata"]["uid"])) is None:
            return False
        return not merge_diff(new.get("status") or {}, status) and same(_but_status(old), _but_status(new))


def _but_status(obj: Object) -> Object:
    return {**obj, "status": None, "metadata": {**obj["metadata"], "resourceVersion": None}}
