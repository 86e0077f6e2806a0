"""The manifest reader and the real kubectl find the same objects in the same bytes."""

from __future__ import annotations

import json
import random
import subprocess

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.manifests import read_manifests
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.objects import canonical
from support.yaml_examples import AS_KUBECTL_READS, HEAD


@pytest.fixture
def agree(bare_server):
    def compare(data):
        command = [bare_server.kubectl, "--kubeconfig", bare_server.kubeconfig, "annotate", "--local", "-f-", "none-"]
        printed = subprocess.run([*command, "-ojsonpath={.v}{'\\n'}"], input=data, capture_output=True, check=True)
        theirs = [json.loads(line) for line in printed.stdout.splitlines()]
        assert theirs
        assert canonical([manifest.body["v"] for manifest in read_manifests(data, "a.yml")]) == canonical(theirs)

    return compare


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_awkward_examples_are_read_alike(agree, encoding):
    agree("\n---\n".join(f"{HEAD}v:\n- {text}" for text in AS_KUBECTL_READS).encode(encoding))


def test_words_that_look_like_numbers_are_read_alike(agree):
    generator = random.Random(1)
    words = {"".join(generator.choices("0011789_.eExo+-:", k=generator.randint(1, 4))) for _ in range(20_000)}
    plain = sorted(word for word in words if word != "-" and not word.endswith(":") and not word.startswith(":"))
    # From 1e19 on, the two print the same number differently.
    small = [word for word in plain if not any(f"{e}{digit}" in word[:-1] for e in "eE" for digit in "1789")]
    agree((f"{HEAD}v:\n" + "".join(f"- {word}\n" for word in small)).encode())
