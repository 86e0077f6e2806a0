"""Shares a few worker processes between threads."""

import contextlib
import hashlib
import threading
import weakref
from collections import OrderedDict
from collections.abc import Iterator
from typing import Self

from .process import WorkerLost, WorkerProcess
from .protocol import ScriptReply, ScriptRequest

with contextlib.suppress(ImportError):
    import orjson


class LuaPool:
    """Runs Lua in worker processes, and blocks the calling thread. Workers start when they are first needed."""

    def __init__(self, workers: int = 4) -> None:
        self._slots = threading.Semaphore(workers)
        self._replies = _RecentReplies()
        self._lock = threading.Lock()
        self._turns: weakref.WeakValueDictionary[str, threading.Semaphore] = weakref.WeakValueDictionary()
        self._idle: list[WorkerProcess] = []
        self._busy: set[WorkerProcess] = set()
        self._closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Ends every worker at once. Calls under way, and later ones, fail."""
        with self._lock:
            self._closed = True
            while self._idle:
                self._idle.pop().close()
            for worker in self._busy:
                worker.kill()

    def run(self, owner: str, request: ScriptRequest) -> ScriptReply:
        """The requests of one `owner` take turns, so that its endless loops can occupy only one worker."""
        try:
            line = orjson.dumps(request, option=orjson.OPT_APPEND_NEWLINE)
        except orjson.JSONEncodeError as error:
            return ScriptReply(failure=f"the input is not JSON: {error}")
        key = hashlib.sha256(line).digest()
        if known := self._replies.get(key):
            return ScriptReply(**orjson.loads(known))

        try:
            with self._turn_of(owner), self._slots, self._worker() as worker:
                answer = worker.exchange(line)
                reply = ScriptReply(**orjson.loads(answer))
                if reply.retire:
                    worker.kill()
        except WorkerLost as error:
            return ScriptReply(failure=str(error))
        if reply.repeatable:
            self._replies.put(key, answer)
        return reply

    def _turn_of(self, owner: str) -> threading.Semaphore:
        with self._lock:
            return self._turns.setdefault(owner, threading.Semaphore())

    @contextlib.contextmanager
    def _worker(self) -> Iterator[WorkerProcess]:
        worker = self._take()
        try:
            yield worker
        except BaseException:
            worker.kill()  # Its next answer could belong to this request.
            raise
        finally:
            with self._lock:
                self._busy.remove(worker)
                if worker.alive:
                    self._idle.append(worker)
                else:
                    worker.close()

    def _take(self) -> WorkerProcess:
        with self._lock:
            if self._closed:
                raise WorkerLost("the Lua workers have been stopped")
            while self._idle and not self._idle[-1].alive:
                self._idle.pop().close()
            try:
                worker = self._idle.pop() if self._idle else WorkerProcess()
            except OSError as error:
                raise WorkerLost(f"the Lua worker did not start: {error}") from error
            self._busy.add(worker)
            return worker


class _RecentReplies:
    """A cache of script replies.

    The engine repeats its calls on objects that have not changed. Replies stay encoded, so callers share nothing.
    """

    _CAPACITY_BYTES = 16 << 20
    _OVERHEAD_BYTES = 200

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._replies: OrderedDict[bytes, bytes] = OrderedDict()
        self._size = 0

    def get(self, key: bytes) -> bytes | None:
        with self._lock:
            if key in self._replies:
                self._replies.move_to_end(key)
            return self._replies.get(key)

    def put(self, key: bytes, reply: bytes) -> None:
        with self._lock:
            if key not in self._replies:
                self._replies[key] = reply
                self._size += len(reply) + self._OVERHEAD_BYTES
            while self._size > self._CAPACITY_BYTES:
                self._size -= len(self._replies.popitem(last=False)[1]) + self._OVERHEAD_BYTES
