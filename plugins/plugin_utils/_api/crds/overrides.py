"""The CRD schemas of OverridePolicy and ClusterOverridePolicy."""

from .fragments import LABEL_KEY, RESOURCE_SELECTOR, cluster_affinity, label_value
from .schema import (
    Form,
    Rule,
    Schema,
    anything,
    choice,
    described,
    filled,
    list_of,
    map_of,
    not_both,
    record,
    required,
    string,
    strings,
)

_OPERATOR = required(choice(["add", "remove", "replace"]))
_POINTER = Form(r"(/[\s\S]*)?", "a JSON pointer, such as /spec/replicas")


def _patch(path_field: str) -> Schema:
    """CEL cannot see a field that has no type, so the rule is plain OpenAPI."""
    fields = {path_field: required(string(pattern=_POINTER)), "operator": _OPERATOR, "value": anything()}
    rule = Rule(
        "add and replace need a value; remove takes none",
        cel="",
        holds=lambda step: (step["operator"] == "remove") != ("value" in step),
        one_of=[
            {"properties": {"operator": {"enum": ["remove"]}}, "not": {"required": ["value"]}},
            {"properties": {"operator": {"not": {"enum": ["remove"]}}}, "required": ["value"]},
        ],
    )
    return record(rule.message, must=(), **fields) | {"oneOf": rule}


_FIELD = record(
    fieldPath=required(string("A string field that holds a document.", pattern=_POINTER)),
    json=list_of(_patch("subPath"), "Changes to it, read as JSON."),
    yaml=list_of(_patch("subPath"), "Changes to it, read as YAML."),
    must=[
        Rule(
            "needs either json or yaml, and not both",
            f"{filled('self.json')} != {filled('self.yaml')}",
            lambda overrider: bool(overrider.get("json")) != bool(overrider.get("yaml")),
        )
    ],
)

_IMAGE = record(
    predicate=record("Which image; every container's when unset.", path=required(string(pattern=_POINTER))),
    component=required(choice(["Registry", "Repository", "Tag"])),
    operator=_OPERATOR,
    value=string(),
)

_WORDS = record(containerName=required(string()), operator=required(choice(["add", "remove"])), value=strings())


def _metadata_overriders(about: str, key: Form, value: Schema) -> Schema:
    keys_are_valid = Rule(
        f"each key must be {key.name}",
        f"self.all(key, key.matches('{key.anchored}'))",
        lambda entries: all(map(key.fits, entries)),
    )
    entries = map_of(value, maxProperties=32, rules=[keys_are_valid])
    return list_of(record(operator=_OPERATOR, value=required(entries)), about, maxItems=16)


# Unlike a label's, an annotation's prefix may have capitals.
_ANNOTATION_KEY = Form(f"(?i:{LABEL_KEY.expression})", "an annotation key, such as note or example.com/note")

_KARMADAS_OVERRIDERS = {
    "imageOverrider": list_of(_IMAGE, "Changes a part of an image's name."),
    "commandOverrider": list_of(_WORDS, "Changes a container's command."),
    "argsOverrider": list_of(_WORDS, "Changes a container's arguments."),
    "labelsOverrider": _metadata_overriders("Changes the object's labels.", LABEL_KEY, label_value()),
    "annotationsOverrider": _metadata_overriders("Changes the object's annotations.", _ANNOTATION_KEY, string()),
    "fieldOverrider": list_of(_FIELD, "Changes a JSON or YAML document inside a string."),
    "plaintext": list_of(record(path=required(string()), operator=_OPERATOR, value=anything()), "A JSON patch."),
}

_OVERRIDERS = record(
    must=(),
    **_KARMADAS_OVERRIDERS,
    flotilla=record(
        "What flotilla.kube adds to Karmada's overriders. It is applied after them.",
        jinja=list_of(_patch("path"), "A JSON patch in whose values each string may use Jinja, over `cluster`."),
    ),
)


def _overrides_anything(overriders: Schema) -> bool:
    return "flotilla" in overriders or any(overriders.values())


_SPEC = record(
    resourceSelectors=list_of(RESOURCE_SELECTOR, "The templates that the policy changes; all when unset."),
    overrideRules=list_of(
        record(
            targetCluster=cluster_affinity("The clusters whose copies change; all when unset."),
            overriders=required(_OVERRIDERS),
        ),
        "Applied in order.",
        maxItems=500,
    ),
    targetCluster=cluster_affinity("With overriders, the older form of a single rule."),
    overriders=described(_OVERRIDERS, "With targetCluster, the older form of a single rule."),
    must=[
        not_both("overrideRules", "targetCluster"),
        # Karmada stores `overriders: {}` beside the rules, so only a filled one is refused.
        Rule(
            "cannot be used together with overrideRules",
            "!has(self.overrideRules) || !has(self.overriders) || !(has(self.overriders.flotilla) || "
            + " || ".join(filled(f"self.overriders.{kind}") for kind in _KARMADAS_OVERRIDERS)
            + ")",
            lambda spec: "overrideRules" not in spec or not _overrides_anything(spec.get("overriders", {})),
            field="overriders",
        ),
    ],
)

OVERRIDE_POLICY = record("Changes the copies that some clusters get.", spec=required(_SPEC))
