"""Records a release as test data: `python tests/record_release.py CHECKOUT`, with a clean checkout of its commit.

The sandbox and the story are this checkout's. Every task and service runs the code of the release.
"""

from __future__ import annotations

import argparse
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import yaml
from ansible_collections.flotilla.kube.plugins.plugin_utils._sandbox.sandbox import Sandbox
from support.releases import DATA, hubs, interface, story


def record(checkout, scratch):
    if subprocess.check_output(["git", "status", "--porcelain"], cwd=checkout):
        raise SystemExit(f"{checkout} has uncommitted changes. Record from a clean checkout of the release.")
    link = scratch / "ansible_collections" / "flotilla" / "kube"
    link.parent.mkdir(parents=True)
    link.symlink_to(checkout)
    environment = {"PYTHONPATH": str(scratch), "ANSIBLE_COLLECTIONS_PATH": str(scratch)}
    draft = scratch / "draft"
    draft.mkdir()

    interface.save(draft / "interface.jsonl", interface.offered_by(checkout, scratch, environment))
    for form in hubs.FORMS:
        record_hub(form, draft, Path(tempfile.mkdtemp(dir=scratch)), environment)
    (draft / "commit").write_bytes(subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=checkout))

    version = yaml.safe_load((checkout / "galaxy.yml").read_text())["version"]
    return shutil.copytree(draft, DATA / version, dirs_exist_ok=True)


def record_hub(form, draft, scratch, environment):
    sandbox = Sandbox(scratch / "sandbox")
    try:
        servers = hubs.start(sandbox, form)
        originals = {name: hubs.contents(server) for name, server in servers.items()}
        story.play(form, servers, scratch, environment)
        hubs.save(draft, form, servers, originals)
        interface.save(draft / "metrics.jsonl", interface.metrics_in(story.scrape(servers, scratch, environment)))
    finally:
        sandbox.remove()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # The servers would outlive this process otherwise.
    with tempfile.TemporaryDirectory(prefix="flotilla-release-") as folder:
        print(f"Recorded in {record(parser.parse_args().checkout.resolve(), Path(folder))}")
