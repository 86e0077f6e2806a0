"""The service's process, from its command line to its exit."""

import asyncio
import contextlib
import importlib.util
import logging
import os
import signal
import threading
from collections.abc import Callable, Sequence
from http import HTTPStatus

from .._api.errors import LOGGER, FlotillaError, InvalidInput, describe
from .._kube.credentials import resolve
from .._kube.kubeconfig import token_of
from .._runtime.gc_tuning import collect_garbage_regularly, tune_gc
from .._runtime.open_files import raise_open_file_limit
from .._runtime.tls_buffers import shrink_tls_buffers
from .arguments import Invocation, parse
from .endpoints import Answer, serving
from .logs import log, start_logging
from .metrics import CONTENT_TYPE, Metrics
from .supervisor import Supervisor
from .token_renewal import keep_token_renewed, with_own_kubeconfig

_LIBRARIES = ("aiohttp", "jsonpath", "lupa", "orjson", "prometheus_client")
_CLEANUP_SECONDS = 4.0
# The exit code for what a restart would not fix.
_MISCONFIGURED = 2

_OK = Answer(HTTPStatus.OK, "ok\n")
_NOT_READY = Answer(HTTPStatus.SERVICE_UNAVAILABLE, "the hub is not being read; the log says why\n")


def main(arguments: Sequence[str]) -> int:
    start_logging()
    try:
        invocation = parse(arguments, os.environ)
        LOGGER.setLevel(invocation.log_level.upper())
        if missing := [library for library in _LIBRARIES if not importlib.util.find_spec(library)]:
            raise InvalidInput(f"Python lacks {', '.join(missing)}. Install the collection's requirements.txt.")
        token_of(resolve(invocation.hub).user)
        tune_gc()
        raise_open_file_limit()
        shrink_tls_buffers()
        asyncio.run(_serve(with_own_kubeconfig(invocation)))
    except FlotillaError as error:
        log(str(error), logging.ERROR)
        return _MISCONFIGURED
    except Exception as error:  # Python's own report would quote the error's text.
        describe(error)
        return 1
    log("stopped")
    return 0


async def _serve(invocation: Invocation) -> None:
    supervisor = Supervisor(invocation)
    metrics = Metrics(supervisor)
    pages = {
        "/healthz": lambda: _OK,
        "/readyz": lambda: _OK if supervisor.is_ready else _NOT_READY,
        "/metrics": lambda: Answer(HTTPStatus.OK, metrics.text(), CONTENT_TYPE),
    }
    with serving(invocation.address, pages) as port:
        # Not gathered: that would end with the first one to be cancelled, before the Leases are released.
        work = asyncio.create_task(supervisor.run())
        chores = [asyncio.create_task(each) for each in (keep_token_renewed(invocation), collect_garbage_regularly())]
        _on_stop_signal(lambda: work.get_loop().call_soon_threadsafe(work.cancel))
        log("listening", host=invocation.address[0], port=port)
        with contextlib.suppress(asyncio.CancelledError):
            await work
        for chore in chores:
            chore.cancel()


def _on_stop_signal(stop: Callable[[], object]) -> None:
    """Not the loop's own handlers, since the process must end even when the loop is stuck."""
    deadline = threading.Timer(_CLEANUP_SECONDS, os._exit, (1,))
    deadline.daemon = True

    def handle(*_signal: object) -> None:
        # A second cancellation would cut short the release of the Leases.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_IGN)
        deadline.start()
        stop()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, handle)
