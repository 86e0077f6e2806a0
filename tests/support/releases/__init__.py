"""What each release offered and stored, as `tests/record_release.py` wrote it down."""

from __future__ import annotations

import json
from pathlib import Path

DATA = Path(__file__).parents[2] / "data" / "releases"
RELEASES = sorted(folder.name for folder in DATA.glob("*") if folder.is_dir())


def write_lines(path, entries):
    path.write_text("".join(json.dumps(entry, separators=(",", ":")) + "\n" for entry in entries))


def read_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]
