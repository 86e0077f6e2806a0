"""Who waits for what. It is indexed both ways, so that a subscriber that has gone leaves nothing behind."""

from collections.abc import Hashable
from typing import Generic, TypeVar

Topic = TypeVar("Topic", bound=Hashable)
Subscriber = TypeVar("Subscriber", bound=Hashable)
_Key = TypeVar("_Key")
_Value = TypeVar("_Value")


class Subscriptions(Generic[Topic, Subscriber]):
    """What it returns are copies, so a loop over one may add and discard."""

    def __init__(self) -> None:
        self._subscribers: dict[Topic, set[Subscriber]] = {}
        self._topics: dict[Subscriber, set[Topic]] = {}

    def add(self, topic: Topic, subscriber: Subscriber) -> None:
        self._subscribers.setdefault(topic, set()).add(subscriber)
        self._topics.setdefault(subscriber, set()).add(topic)

    def discard(self, topic: Topic, subscriber: Subscriber) -> None:
        _discard(self._subscribers, topic, subscriber)
        _discard(self._topics, subscriber, topic)

    def subscribers_of(self, topic: Topic) -> list[Subscriber]:
        return list(self._subscribers.get(topic, ()))

    def topics_of(self, subscriber: Subscriber) -> list[Topic]:
        return list(self._topics.get(subscriber, ()))

    def pop(self, topic: Topic) -> set[Subscriber]:
        """Ends all subscriptions to it."""
        subscribers = self._subscribers.pop(topic, set())
        for subscriber in subscribers:
            _discard(self._topics, subscriber, topic)
        return subscribers

    def forget(self, subscriber: Subscriber) -> None:
        for topic in self._topics.pop(subscriber, ()):
            _discard(self._subscribers, topic, subscriber)


def _discard(sets: dict[_Key, set[_Value]], key: _Key, value: _Value) -> None:
    if values := sets.get(key):
        values.discard(value)
        if not values:
            del sets[key]
