"""The application controller's pauses."""

from __future__ import annotations

import asyncio
from unittest.mock import AsyncMock, MagicMock

from ansible_collections.flotilla.kube.plugins.plugin_utils._api.errors import FlotillaError
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.kinds.applications import (
    Application,
    ApplicationName,
    Entry,
)
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.objects import reference_to
from ansible_collections.flotilla.kube.plugins.plugin_utils._engine.hub.application import ApplicationController
from support.examples import config_map


async def test_a_pause_does_not_hide_that_a_large_application_cannot_be_written(monkeypatch):
    entries = tuple(Entry(reference_to(config_map("shop", f"part-{number}"))) for number in range(200))
    application = Application(ApplicationName("shop", "shop"), entries)
    context, hub = MagicMock(), MagicMock(plans=dict.fromkeys(application.templates), is_queued=lambda key: False)
    context.policy_store.applications = {application.name: application}
    controller = ApplicationController(context, hub)
    monkeypatch.setattr(controller, "_plan", MagicMock())
    monkeypatch.setattr(controller, "_write", AsyncMock(side_effect=FlotillaError("it is too large")))

    running = asyncio.create_task(controller.run())
    controller.queue.add(application.key)
    try:
        for _poll in range(1000):
            if controller.is_idle():
                break
            await asyncio.sleep(0.01)
        assert controller.is_idle()
        assert controller.queue.failures[application.key].message == "it is too large"
    finally:
        running.cancel()
        await asyncio.wait([running])
