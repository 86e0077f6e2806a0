"""An engine that calls an interpreter webhook."""

from __future__ import annotations

import pytest
from support.examples import condition, config_map, on, policy, weighted
from support.interpreter_webhook import interpreter_webhook, patching
from support.waiting import until
from support.widgets import served_widgets


def sizes(hub, widget):
    return {name: copy["spec"]["size"] for name, copy in hub.copies(widget).items()}


def by_size(request):
    if request["operation"] == "ReviseReplica":
        return patching({"op": "replace", "path": "/spec/size", "value": request["replicas"]})
    return {"replicas": request["object"]["spec"]["size"], "healthy": True}


@pytest.mark.slow
def test_a_webhook_divides_a_kind_and_while_it_hangs_nothing_is_deleted_and_no_other_kind_waits(
    hub, namespace, tmp_path
):
    with served_widgets(hub, *hub.members) as widgets, interpreter_webhook(tmp_path) as webhook, hub.reconciler():
        web, settings, group = widgets.new(size=3), config_map(namespace), widgets.api_version.split("/")[0]
        webhook.answer = by_size
        operations = ("InterpretReplica", "ReviseReplica", "InterpretHealth")
        hub.apply(webhook.configuration(group, *operations, timeoutSeconds=30))
        hub.apply(policy(web, weighted(member1=2, member2=1)), web)
        until(lambda: sizes(hub, web) == {"member1": 2, "member2": 1} and hub.is_healthy(web), "it is divided")

        hanging = []
        webhook.answer = lambda request: hanging.append(request) or (webhook.closed.wait() and None)
        hub.apply(policy(web, weighted(member3=1)))
        until(lambda: hanging, "a call hangs")
        hub.apply(policy(settings, on("member1"), "settings"), settings)
        until(lambda: hub.copies(settings), "another kind arrives")
        assert not condition(hub.binding(web), "Interpreted")

        webhook.answer = lambda request: {"successful": False, "status": {"message": "out of order"}}
        webhook.closed.set()
        until(lambda: condition(hub.binding(web), "Interpreted").get("status") == "False", "the failure is told")
        assert sizes(hub, web) == {"member1": 2, "member2": 1}

        webhook.answer = by_size
        until(lambda: sizes(hub, web) == {"member3": 3}, "it moves when the webhook is back")
