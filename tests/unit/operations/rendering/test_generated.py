"""What a chart generates is found by comparing two renderings, and keeps its stored value."""

from __future__ import annotations

import base64
import random
import string
import uuid

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.errors import InvalidInput
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.objects import ObjectKey
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.rendering.generated import UnstableRendering
from support.api import ref
from support.examples import config_map, deployment
from support.rendering import by_name, manifests, secret, secret_data

GENERATORS = {
    "letters": lambda rng: "".join(rng.choices(string.ascii_letters + string.digits, k=16)),
    "base64": lambda rng: base64.b64encode(rng.randbytes(32)).decode(),
    "uuid": lambda rng: str(uuid.UUID(int=rng.getrandbits(128), version=4)),
    "pem": lambda rng: f"-----BEGIN KEY-----\nMIIE\n{base64.encodebytes(rng.randbytes(99)).decode()}-----END KEY-----",
    "time": lambda rng: f"2026-01-{rng.randint(10, 11)}T12:00:{rng.random() * 50 + 10:f}Z",
}
EDITS = [
    ("@", "@"),
    ("postgres://shop:@#db-1:5432/shop", "postgres://shop:@#db-2:5433/other"),
    ("level: info\npassword: @\nport: 1\n", 'level: debug\nnew: "1"\npassword: @\n'),
    ("a:\n  password: @\n", "b:\n  password: given\na:\n  password: @\nc: 1\n"),
    ('{"user": "shop", "password": "@", "pool": 5}', '{"user": "shop", "password": "@", "pool": 9}'),
    ('{"one": "@", "size": 1, "other": "@"}', '{"one": "@", "size": 1, "other": "@", "more": 2}'),
]


def settled(render, stored=(), renew=()):
    """`render` makes a chart's objects of one generated value."""
    rendering = UnstableRendering.compare(manifests(*render("FirstValue1")), manifests(*render("OtherValue2")))
    return by_name(rendering.settled({ObjectKey.of(obj): [obj] for obj in stored}, [], set(map(ObjectKey.of, renew))))


def web_with(**container):
    web = deployment("shop")
    web["spec"]["template"]["spec"]["containers"][0] |= container
    return web


@pytest.mark.parametrize("generator", GENERATORS)
@pytest.mark.parametrize(("before", "after"), EDITS)
def test_the_generated_part_of_a_text_is_kept_and_the_rest_follows_the_chart(generator, before, after):
    for seed in range(20):
        rng = random.Random(seed)
        old, new, other = (GENERATORS[generator](rng) for _ in range(3))
        stored = secret(a=before.replace("@", old))
        rendering = UnstableRendering.compare(*(manifests(secret(a=after.replace("@", each))) for each in (new, other)))

        (result,) = rendering.settled({ObjectKey.of(stored): [stored]}, [], ())

        assert secret_data(result.body) == {"a": after.replace("@", old)}, seed


def test_a_value_that_cannot_be_found_again_is_refused_without_being_shown():
    stored = secret(url="postgres://admin:hunter2hunter2#db")

    def render(value):
        return [secret(url=f"postgres://shop:{value}#db")]

    with pytest.raises(InvalidInput, match=r"(?s)helm.regenerate.*Secret shop/login: data.url$") as refusal:
        settled(render, [stored])

    assert "hunter2" not in str(refusal.value)
    assert settled(render, [stored], renew=[stored])["login"] == render("FirstValue1")[0]


def test_a_value_is_kept_when_its_place_in_a_list_moves():
    stored = web_with(env=[{"name": "KEY", "value": "old-1"}], args=["--key", "old-2"])

    def chart(key, argument):
        return web_with(
            env=[{"name": "A", "value": "a"}, {"name": "KEY", "value": key}], args=["-v", "--key", argument]
        )

    assert settled(lambda value: [chart(value, value[::-1])], [stored])["web"] == chart("old-1", "old-2")


def test_a_value_is_the_same_in_a_new_place_and_is_renewed_in_all_places():
    def render(value):
        webhook = ref("example.com/v1", "Webhook", "check") | {"caBundle": secret(a=value)["data"]["a"]}
        return [secret(ca=value), webhook, config_map("shop", url=f"https://{value}.example.com")]

    old = render("StoredValue")

    assert list(settled(render, old[:1]).values()) == old
    assert list(settled(render, old, renew=old[:1]).values()) == render("FirstValue1")


def test_a_checksum_changes_with_the_configuration_and_not_with_the_rendering():
    def chart(user):
        def render(value):
            annotations = {"checksum/secret": f"{user}{value}".encode().hex(), "rollme": value}
            web = deployment("shop", pod_annotations=annotations, volumes=[{"secret": {"secretName": "login"}}])
            return [secret(password=value, user=user), web]

        return render

    by_helm = chart("ann")("StoredValue")
    edited = settled(chart("bob"), by_helm)
    annotations = [web["spec"]["template"]["metadata"]["annotations"] for web in (by_helm[1], edited["web"])]

    assert list(settled(chart("ann"), by_helm).values()) == by_helm
    assert annotations[0]["checksum/secret"] != annotations[1]["checksum/secret"]
    assert annotations[1]["rollme"] == "StoredValue"
    assert settled(chart("bob"), edited.values()) == edited
    assert settled(chart("eve"), edited.values())["web"] != edited["web"]


@pytest.mark.parametrize(
    ("render", "place"),
    [
        (lambda value: [config_map("shop", value.lower())], "a test: ConfigMap: metadata.name"),
        (lambda value: [config_map("shop", **{value: "1"})], "ConfigMap shop/settings: data"),
        (lambda value: [web_with(name=value)], "Deployment shop/web: spec.template.spec.containers[0].name"),
    ],
)
def test_generated_names_and_keys_are_refused(render, place):
    with pytest.raises(InvalidInput, match="renders differently each time") as refusal:
        settled(render)

    assert str(refusal.value).endswith(f"\n- {place}")
