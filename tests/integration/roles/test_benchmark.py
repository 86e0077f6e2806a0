"""The benchmark runs. What it measures is not judged here."""

from __future__ import annotations

import os
import re
import subprocess
import sys

import pytest
from support.checkout import CHECKOUT


@pytest.mark.slow
def test_the_benchmark_gives_figures_on_a_machine_that_has_no_servers_yet(tmp_path):
    done = subprocess.run(
        [sys.executable, "-m", "benchmarks", "deploy", "plan", "--workloads=5"],
        cwd=CHECKOUT,
        env=os.environ | {"XDG_CACHE_HOME": str(tmp_path)},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert {"one workload task", "100 workloads"} <= set(re.findall(r"^\| (.+?) \| \d", done.stdout, re.MULTILINE))
