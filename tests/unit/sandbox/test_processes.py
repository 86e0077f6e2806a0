"""Programs that outlive the task that starts them."""

from __future__ import annotations

import sys

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._sandbox.ports import free_ports, is_free
from ansible_collections.flotilla.kube.plugins.plugin_utils._sandbox.processes import Process

# A file that is slow to free lies between the lock and the listener, whichever of the two the kernel closes first.
SLOW_TO_EXIT = """
import os, socket, sys, threading, time

port, lock_at, listener_at = map(int, sys.argv[1:])
(lock,) = (fd for fd in range(3, 900) if os.path.realpath(f"/proc/self/fd/{fd}").endswith(".pid"))
ballast = os.memfd_create("ballast")
os.posix_fallocate(ballast, 0, 100 << 20)
listener = socket.create_server(("127.0.0.1", port)).detach()
for fd, place in ((lock, lock_at), (ballast, 901), (listener, listener_at)):
    os.dup2(fd, place)
    os.close(fd)
threading.Thread(target=time.sleep, args=[60]).start()
print("listening", flush=True)
"""


@pytest.mark.parametrize(("lock_at", "listener_at"), [(900, 902), (902, 900)])
def test_a_stopped_program_has_freed_its_port(tmp_path, lock_at, listener_at):
    port = next(free_ports(set()))
    server = Process(tmp_path, "server")
    server.start([sys.executable, "-c", SLOW_TO_EXIT, str(port), str(lock_at), str(listener_at)])
    try:
        server.wait_until(lambda: "listening" in server.log.read_text())
        assert not is_free(port)
    finally:
        server.stop()
    assert is_free(port)
