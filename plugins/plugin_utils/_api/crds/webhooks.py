"""The schema of a ResourceInterpreterWebhookConfiguration."""

from ..kinds.customizations import Operation
from .fragments import name
from .schema import Form, Rule, choice, int32, list_of, record, required, string, unique_by

CONTEXT_VERSION = "v1alpha1"
DEFAULT_TIMEOUT_SECONDS = 10

_URL = Form("https://[^/?#@ ]+(/[^?# ]*)?", "an https URL with no user, query or fragment")

_CLIENT_CONFIG = record(
    "Where the webhook is. If both are given, service counts.",
    must=[
        Rule(
            "needs url or service", "has(self.url) || has(self.service)", lambda given: {"url", "service"} & set(given)
        )
    ],
    url=string(pattern=_URL, maxLength=2048),
    service=record(
        "It is reached as <name>.<namespace>.svc, so the reconciler must run in that cluster.",
        namespace=required(name()),
        name=required(name()),
        path=string(),
        port=int32(minimum=1, maximum=65535, default=443),
    ),
    caBundle=string("In base64, the authorities that vouch for it. By default, those of the system.", format="byte"),
)

_RULE = record(
    "* stands for all.",
    operations=required(list_of(choice(["*", "Prune", *(operation.name for operation in Operation)]), minItems=1)),
    apiGroups=required(list_of(string(), minItems=1)),
    apiVersions=required(list_of(name(), minItems=1)),
    kinds=required(list_of(name(), minItems=1)),
)

_VERSIONS = list_of(
    string(maxLength=63),
    maxItems=16,
    rules=[
        Rule(f"must include {CONTEXT_VERSION}", f"'{CONTEXT_VERSION}' in self", lambda given: CONTEXT_VERSION in given)
    ],
)

WEBHOOK_CONFIGURATION = record(
    "Names HTTPS servers that interpret kinds.",
    webhooks=required(
        list_of(
            record(
                name=required(name() | {"maxLength": 253}),
                clientConfig=required(_CLIENT_CONFIG),
                rules=list_of(_RULE),
                timeoutSeconds=int32(minimum=1, maximum=30, default=DEFAULT_TIMEOUT_SECONDS),
                interpreterContextVersions=required(_VERSIONS),
            ),
            maxItems=64,
            rules=[unique_by("name")],
        )
    ),
)
