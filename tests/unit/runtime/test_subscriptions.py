from __future__ import annotations

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._runtime.subscriptions import Subscriptions
from support.heap import mentions


@pytest.fixture
def subscriptions():
    made = Subscriptions()
    for topic, subscriber in (("fleet", "web"), ("fleet", "api"), ("quota", "web")):
        made.add(topic, subscriber)
    return made


def test_a_topic_that_is_popped_keeps_no_subscriber(subscriptions):
    assert subscriptions.pop("fleet") == {"web", "api"}
    assert (subscriptions.pop("fleet"), subscriptions.topics_of("web")) == (set(), ["quota"])
    assert mentions(subscriptions, "fleet") == mentions(subscriptions, "api") == []


def test_a_subscriber_that_is_forgotten_leaves_nothing_behind(subscriptions):
    subscriptions.forget("web")
    assert subscriptions.subscribers_of("fleet") == ["api"]
    assert mentions(subscriptions, "web") == mentions(subscriptions, "quota") == []


def test_discarding_ends_one_subscription_and_may_be_repeated(subscriptions):
    for _ in range(2):
        subscriptions.discard("quota", "web")
    assert subscriptions.topics_of("web") == ["fleet"]
    assert mentions(subscriptions, "quota") == []
