"""Ends a task's process promptly, after a short cleanup, when the playbook is stopped.

Ansible's own handlers kill a worker at once, which would leave its Leases held. AWX cancels a job by killing
`ansible-playbook` alone, which would leave the worker running for good. A thread watches for both, so that
neither a busy event loop nor a stuck thread can keep the process alive.
"""

import asyncio
import contextlib
import multiprocessing
import os
import select
import signal
import socket
import threading
from collections.abc import Coroutine, Iterator
from typing import Any, NoReturn, TypeVar

_Result = TypeVar("_Result")

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_CLEANUP_SECONDS = 3.0
_POLL_SECONDS = 0.25


def run_interruptibly(work: Coroutine[Any, Any, _Result]) -> _Result:
    """Runs `work`. On a stop signal or the parent's death, cancels it, lets it clean up, and ends the process."""
    with _caught_signals() as (signals, wake), contextlib.closing(asyncio.new_event_loop()) as loop:
        running = loop.create_task(work)
        finished = threading.Event()

        def watch() -> None:
            if _wait_for_stop(signals, finished):
                loop.call_soon_threadsafe(running.cancel)
                finished.wait(_CLEANUP_SECONDS)
                _exit()

        watcher = threading.Thread(target=watch, name="interruption", daemon=True)
        watcher.start()
        try:
            return loop.run_until_complete(running)
        finally:
            loop.run_until_complete(loop.shutdown_asyncgens())
            finished.set()
            wake.send(b"\0")
            watcher.join()


@contextlib.contextmanager
def _caught_signals() -> Iterator[tuple[socket.socket, socket.socket]]:
    """A socket pair down which the number of each signal is sent, even while the main thread is in C code."""
    receiver, sender = socket.socketpair()
    with receiver, sender:
        sender.setblocking(False)
        previous_socket = signal.set_wakeup_fd(sender.fileno())
        previous_handlers = {number: signal.signal(number, lambda *_arguments: None) for number in _STOP_SIGNALS}
        try:
            yield receiver, sender
        finally:
            for number, handler in previous_handlers.items():
                signal.signal(number, handler)
            signal.set_wakeup_fd(previous_socket)


def _wait_for_stop(signals: socket.socket, finished: threading.Event) -> bool:
    """True once the process must stop; False if the work finishes first."""
    parent = multiprocessing.parent_process()
    parent_id = parent.pid if parent else os.getppid()
    while os.getppid() == parent_id:
        readable = select.select([signals], [], [], _POLL_SECONDS)[0]
        if readable and any(number in _STOP_SIGNALS for number in signals.recv(256)):
            break
        if finished.is_set():
            return False
    return True


def _exit() -> NoReturn:
    if os.getpgrp() == os.getpid():
        # A worker leads its own process group, which holds any credential plugin that it is waiting for.
        os.killpg(os.getpid(), signal.SIGTERM)
    os._exit(1)
