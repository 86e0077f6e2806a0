"""A worker process: reads requests on its standard input, and runs each in a bounded Lua 5.2.

Lua 5.2 is the release closest to Karmada's dialect: it has `goto`, and only floating-point numbers.
"""

import contextlib
import os
import re
import signal
import sys
import threading
import time
from pathlib import Path
from typing import Any

from ..._api.errors import FlotillaError
from . import kube
from .dialect import with_known_escapes, with_ordered_tables
from .protocol import CPU_SECONDS, MEMORY_MIB, READY, RESULT_MIB, ScriptReply, ScriptRequest

with contextlib.suppress(ImportError):
    import orjson
    from lupa import lua52

_LOCATION = re.compile(r"^(?:script:(\d{1,9}): |runtime:\d+: )+")
_MAX_MESSAGE_LENGTH = 500
_MAX_RETAINED_BYTES = 24 << 20
_OUT_OF_MEMORY = f"used more than {MEMORY_MIB} MiB of memory; look for endless growth or recursion"


def serve(parent: int) -> None:
    threading.Thread(target=_exit_after, args=(parent,), daemon=True).start()
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    runtime = _Runtime()
    _send(READY)
    for line in sys.stdin.buffer:
        request = ScriptRequest(**orjson.loads(line))
        # Lua's hook cannot interrupt a string pattern. This timer's signal ends the process wherever it is.
        signal.setitimer(signal.ITIMER_PROF, 2 * CPU_SECONDS)
        reply = runtime.run(request)
        signal.setitimer(signal.ITIMER_PROF, 0)
        _send(orjson.dumps(reply, option=orjson.OPT_SORT_KEYS | orjson.OPT_APPEND_NEWLINE))


def _send(line: bytes) -> None:
    sys.stdout.buffer.write(line)
    sys.stdout.buffer.flush()


def _exit_after(parent: int) -> None:
    """The end of the input is not enough: a fork of the parent may hold it open."""
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(0)


class _Runtime:
    def __init__(self) -> None:
        # No cap yet: reaching one while Python hands values to Lua would abort the process.
        self._lua = lua52.LuaRuntime(encoding=None, register_eval=False, register_builtins=False, max_memory=0)
        self._run = self._load("runner")(
            self._load("order")(),
            self._load("json")(RESULT_MIB),
            self._load("environment"),
            CPU_SECONDS,
            self._cap_memory,
            self._call_kube,
        )

    def run(self, request: ScriptRequest) -> ScriptReply:
        source = with_known_escapes(request.source)
        texts = (source, with_ordered_tables(source), request.function or "")
        try:
            call = self._run(*map(str.encode, texts), self._arguments(request), request.results)
        except lua52.LuaMemoryError:
            return ScriptReply(failure=_OUT_OF_MEMORY, retire=True)
        finally:
            self._cap_memory(False)

        if call[b"failure"] is not None:
            return _failure(call)
        if (defined := call[b"defined"]) is not None:
            found = f"; it defines {_text(defined)[:_MAX_MESSAGE_LENGTH]}" if defined else ""
            return ScriptReply(failure=f"the script must define a global function {request.function}{found}")
        values = orjson.loads(_text(call[b"json"] or b"[]"))
        return ScriptReply(values, call[b"repeatable"], retire=self._lua.get_memory_used() > _MAX_RETAINED_BYTES)

    def _load(self, name: str) -> Any:
        return self._lua.compile((Path(__file__).parent / "runtime" / f"{name}.lua").read_bytes(), name="=runtime")

    def _arguments(self, request: ScriptRequest) -> Any:
        if request.arguments is None:
            return None
        return self._table({**dict(enumerate(request.arguments, 1)), "count": len(request.arguments)})

    def _table(self, fields: dict[Any, Any]) -> Any:
        return self._lua.table_from(_for_lua(fields), recursive=True)

    def _cap_memory(self, capped: bool) -> None:
        self._lua.set_max_memory(MEMORY_MIB << 20 if capped else 0)

    def _call_kube(self, name: bytes, arguments: bytes) -> Any:
        try:
            return self._table({"value": kube.FUNCTIONS[name.decode()](*orjson.loads(_text(arguments)))})
        except FlotillaError as error:
            return self._table({"failure": str(error)})


def _failure(call: Any) -> ScriptReply:
    if call[b"out_of_time"]:
        failure = f"used more than {CPU_SECONDS} s of CPU time; look for an endless loop"
        return ScriptReply(failure=failure, line=call[b"line"], retire=True)
    if call[b"failure"] == b"not enough memory":
        return ScriptReply(failure=_OUT_OF_MEMORY, line=call[b"line"], retire=True)
    message = _text(call[b"failure"][:_MAX_MESSAGE_LENGTH])
    location = _LOCATION.match(message)
    line = int(location[1]) if location and location[1] else call[b"line"]
    return ScriptReply(failure=_LOCATION.sub("", message), line=line, may_quote_input=True)


def _text(raw: bytes) -> str:
    return raw.decode(errors="replace")


def _for_lua(value: Any) -> Any:
    """Strings as bytes, which lupa copies where it would wrap a `str`, and no nulls, which would leave gaps."""
    if isinstance(value, str):
        return value.encode()
    if isinstance(value, dict):
        return {_for_lua(key): _for_lua(element) for key, element in value.items() if element is not None}
    if isinstance(value, list):
        return [_for_lua(element) for element in value if element is not None]
    # pylint: disable-next=unidiomatic-typecheck  # A bool must not pass.
    return float(value) if type(value) is int else value
