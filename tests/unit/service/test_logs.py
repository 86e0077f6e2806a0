"""What the service logs of an unexpected error."""

from __future__ import annotations

import json
import subprocess
import sys

SCRIPT = """
import logging
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.errors import InvalidInput, describe
from ansible_collections.flotilla.kube.plugins.plugin_utils._service.logs import log, start_logging

def reconcile(password):
    try:
        {}[password]
    except KeyError as error:
        raise ExceptionGroup(password, [error])

start_logging()
log("listening", port=1)
log("hidden", logging.DEBUG)
describe(InvalidInput("expected, so not logged here"))
try:
    reconcile("hunter2")
except Exception as error:
    describe(error)
    logging.getLogger("asyncio").exception("a library's line\\nhunter2")
"""


def test_an_unexpected_error_is_logged_with_its_frames_and_without_its_text():
    output = subprocess.check_output([sys.executable, "-c", SCRIPT], stderr=subprocess.STDOUT, text=True)
    listening, ours, librarys = map(json.loads, output.splitlines())

    assert listening.keys() == {"time", "level", "message", "port"}
    assert (ours["level"], librarys["logger"]) == ("error", "asyncio")
    assert ours["message"].startswith("unexpected ExceptionGroup at ")
    assert ours["stack"].endswith(", in reconcile\nKeyError") and librarys["stack"] == ours["stack"]
    assert "hunter2" not in output
