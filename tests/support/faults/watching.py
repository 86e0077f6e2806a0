"""Follows one collection of an API server in a thread, so that no state of its objects is missed."""

from __future__ import annotations

import contextlib
import http.client
import json
import socket
import threading
from urllib.parse import urlsplit

from support.api import Api, ApiError

UNREACHABLE = (OSError, http.client.HTTPException, ApiError)
_RETRY_SECONDS = 0.3


class WatchingApi(Api):
    def connect(self):
        return http.client.HTTPSConnection(urlsplit(self.url).netloc, context=self._tls)


class Watch:
    """Calls `report(obj, deleted, listed)`. It lists only at first, and when the server cannot resume the watch."""

    def __init__(self, api, kind, path, report):
        self._api, self._kind, self._path, self._report = api, kind, path, report
        self._live = {}
        self._position = 0
        self._must_list = True
        self._connection = None
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def stop(self):
        self._stop.set()
        while self._thread.is_alive():
            with contextlib.suppress(OSError, AttributeError):
                socket.socket.shutdown(self._connection.sock, socket.SHUT_RDWR)
            self._thread.join(0.05)

    def checkpoint(self):
        """Returns a function that tells whether all that the server holds now has been reported."""
        listed = self._api.get(self._path)
        if listed is None:
            return lambda: True
        uids = {item["metadata"]["uid"] for item in listed["items"]}
        newest, now = max(map(_revision, listed["items"]), default=0), _revision(listed)
        return lambda: (
            self._position >= newest and all(uid in uids or _revision(obj) > now for uid, obj in [*self._live.items()])
        )

    def _run(self):
        while not self._stop.is_set():
            with contextlib.suppress(*UNREACHABLE):
                if self._must_list:
                    self._list()
                self._watch()
            self._stop.wait(_RETRY_SECONDS)

    def _list(self):
        listed = self._api.request("GET", self._path)
        items = {item["metadata"]["uid"]: item for item in listed["items"]}
        for uid in self._live.keys() - items.keys():
            self._note(self._live[uid], deleted=True, listed=True)
        for uid, item in items.items():
            if uid not in self._live or _revision(item) != _revision(self._live[uid]):
                self._note(item, deleted=False, listed=True)
        self._position, self._must_list = _revision(listed), False

    def _watch(self):
        with contextlib.closing(self._api.connect()) as self._connection:
            path = f"{self._path}?watch=true&allowWatchBookmarks=true&resourceVersion={self._position}"
            self._connection.request("GET", path, headers={"Authorization": f"Bearer {self._api.token}"})
            response = self._connection.getresponse()
            self._must_list = response.status in (404, 410)
            while response.status == 200 and (line := response.readline()).endswith(b"\n"):
                event = json.loads(line)
                if event["type"] == "ERROR":
                    self._must_list = True
                    return
                if event["type"] != "BOOKMARK":
                    self._note(event["object"], deleted=event["type"] == "DELETED", listed=False)
                self._position = _revision(event["object"])

    def _note(self, obj, *, deleted, listed):
        obj["kind"] = self._kind
        obj["metadata"].pop("managedFields", None)
        self._report(obj, deleted, listed)
        if deleted:
            self._live.pop(obj["metadata"]["uid"], None)
        else:
            self._live[obj["metadata"]["uid"]] = obj


def _revision(obj):
    """With etcd behind the server, these are numbers that only grow."""
    return int(obj["metadata"]["resourceVersion"])
