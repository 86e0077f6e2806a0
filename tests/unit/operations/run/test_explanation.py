"""How what is pending is worded."""

from __future__ import annotations

from ansible_collections.flotilla.kube.plugins.plugin_utils._api.kinds.causes import Cause
from ansible_collections.flotilla.kube.plugins.plugin_utils._engine import Pending
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.run.explanation import (
    explain_pending,
    first_line,
    grouped_lines,
)


def pending(name, cluster, message, *causes):
    subject = {"apiVersion": "apps/v1", "kind": "Deployment", "namespace": "shop", "name": name}
    return Pending("NotHealthy", message, cluster, subject, causes=causes)


def pull(image, pod, pods=1, since="12:00"):
    return Cause("ImagePullBackOff", f"cannot pull {image}", pods=pods, pod=pod, since=since)


ENTRIES = [
    Pending("ClusterNotReady", "sfo: no route", "sfo"),
    *(pending(name, cluster, f"Deployment shop/{name}: denied") for name in "ab" for cluster in ("ams", "fra")),
    pending("c", "ams", "denied"),
    pending("web", "ams", "0 of 2", pull("web:2", "web-a", 2)),
    pending("web", "fra", "0 of 1", pull("web:2", "web-f", since="11:00")),
    pending("web", "lon", "0 of 2", pull("web:3", "web-l")),
]


def test_each_thing_is_said_once_and_only_of_those_that_it_is_true_of():
    assert explain_pending([*ENTRIES, *ENTRIES]).splitlines() == [
        "- sfo: no route",
        "- Deployment shop/a, Deployment shop/b on ams, fra: denied",
        "- Deployment shop/c on ams: denied",
        "- Deployment shop/web on ams, lon: 0 of 2",
        "- Deployment shop/web on fra: 0 of 1",
        "Causes:",
        "- ImagePullBackOff: cannot pull web:2 (3 pods of Deployment shop/web on ams, fra, such as web-a on ams; "
        "since 11:00)",
        "- ImagePullBackOff: cannot pull web:3 (pod web-l of Deployment shop/web on lon; since 12:00)",
    ]


def test_a_whole_fleet_in_the_same_trouble_takes_three_lines():
    entries = [pending(f"w{a}", f"m{b}", "0 of 1", pull("x", f"p{a}{b}")) for a in range(50) for b in range(100)]
    text = explain_pending(entries)
    assert len(text.splitlines()) == 3 and len(text) < 600 and "5000 pods" in text and "and 90 more" in text


def test_progress_names_what_has_a_cause_first():
    assert first_line(ENTRIES) == "Deployment shop/web on ams: 0 of 2 (ImagePullBackOff: cannot pull web:2), and 4 more"
    assert first_line([]) == ""


def test_warnings_share_a_line_only_with_the_same_causes():
    assert grouped_lines(ENTRIES) == [
        "sfo: no route",
        "Deployment shop/a, Deployment shop/b on ams, fra: denied",
        "Deployment shop/c on ams: denied",
        *map(str, ENTRIES[-3:]),
    ]
