"""Appends each task's result, as a line of JSON, to the file that `support.playbooks` reads."""

from __future__ import annotations

import json
import os
from pathlib import Path

from ansible.plugins.callback import CallbackBase


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "record_results"

    def v2_runner_on_ok(self, result):
        self._record(result, failed=False)

    def v2_runner_on_failed(self, result, ignore_errors=False):
        self._record(result, failed=True)

    def v2_runner_on_skipped(self, result):
        self._record(result, failed=False, skipped=True)

    def _record(self, result, **outcome):
        if hasattr(result, "result"):
            values = {**result.result, "warnings": [warning.event.msg for warning in result.warnings]}
        else:  # Before ansible-core 2.19.
            values = {"warnings": [], **result._result}  # noqa: SLF001
        values = {name: value for name, value in values.items() if not name.startswith("_ansible")}
        with Path(os.environ["FLOTILLA_TEST_RESULTS"]).open("a") as results:
            print(json.dumps({**values, **outcome}, default=str), file=results)
