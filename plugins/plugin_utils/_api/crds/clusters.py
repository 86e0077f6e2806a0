"""The CRD schemas of Cluster and ClusterTaintPolicy."""

from .fragments import CONDITIONS, DNS_LABEL, QUANTITY, cluster_affinity, engine_state, label_value, name, taints
from .schema import (
    Form,
    Rule,
    Schema,
    boolean,
    choice,
    filled,
    int32,
    int64,
    list_of,
    map_of,
    record,
    required,
    string,
    strings,
    timestamp,
    unique_by,
)

# Karmada's limit. It leaves room for the prefix of the cluster's execution namespace.
_NAME = string(pattern=Form(DNS_LABEL, "lower-case letters, digits and '-', such as ams-1"), maxLength=48)
_ENDPOINT = Form(
    "([A-Za-z][-+.A-Za-z0-9]*://[^/?#@ ]+(/[^?#]*)?)?",
    "a URL with no user, query or fragment, such as https://host:6443",
)
_PROXY = Form("((https?|socks5)://.+)?", "an http, https or socks5 URL")


def _secret(about: str) -> Schema:
    return record(about, namespace=required(name()), name=required(name()))


_RESOURCE_MODEL = record(
    grade=required(int64(minimum=0)),
    ranges=required(list_of(record(name=required(name()), min=required(QUANTITY), max=required(QUANTITY)))),
)

_SPEC = record(
    id=string("The UID of the member's kube-system namespace.", maxLength=128000),
    syncMode=choice(["Push", "Pull"], "Whether the member is reached from outside, or fetches.", default="Push"),
    apiEndpoint=string("The member's API server.", pattern=_ENDPOINT),
    secretRef=_secret("The Secret that holds the member's credentials."),
    impersonatorSecretRef=_secret("The Secret that Karmada's proxy uses."),
    insecureSkipTLSVerification=boolean("Whether any certificate is accepted from the member."),
    proxyURL=string("The proxy through which the member is reached.", pattern=_PROXY),
    proxyHeader=map_of(string(), "Headers for the proxy."),
    provider=label_value("Who hosts the cluster."),
    region=label_value("The cluster's region."),
    zone=label_value("Replaced by zones."),
    zones=list_of(label_value(), "The zones that the cluster spans."),
    taints=taints("Keep away the workloads that do not tolerate them.", timeAdded=timestamp()),
    resourceModels=list_of(
        _RESOURCE_MODEL, "Karmada's size classes of nodes.", maxItems=100, rules=[unique_by("grade")]
    ),
    flotilla=record(
        "How the member was joined, and how it leaves.",
        credentials=choice(["service_account", "copy", "local"], "Which credentials are used; local stores none."),
        context=string("For local credentials, the context in the kubeconfig that the running task is given."),
        workloads=choice(["remove", "keep"], "What becomes of the member's copies when it leaves."),
    ),
    must=[
        Rule(
            "cannot be used together with zones",
            f"!{filled('self.zone')} || !{filled('self.zones')}",
            lambda spec: not (spec.get("zone") and spec.get("zones")),
            field="zone",
        )
    ],
)

_POOL = record(
    labels=map_of(string()),
    taints=list_of(record(key=required(string()), value=string(), effect=required(string()))),
    nodes=required(list_of(record(count=required(int32(minimum=1)), free=map_of(QUANTITY)))),
)

_QUOTA = record(
    namespace=required(string()),
    name=required(string()),
    free=map_of(QUANTITY),
    scopes=list_of(record(key=required(string()), operator=required(string()), values=strings())),
)

_ROOM = engine_state(
    asOf=timestamp(),
    labels=map_of(string(), "Those that every node has."),
    omittedLabels=strings(),
    pools=list_of(_POOL, "The usable nodes, by their labels and taints, and then by what each has free."),
    nodesOmitted=string(),
    quotas=list_of(_QUOTA, "What the member's ResourceQuotas have left for pods."),
    quotasOmitted=string(),
)

_STATUS = record(
    conditions=CONDITIONS,
    kubernetesVersion=string(),
    apiEnablements=list_of(
        record(
            groupVersion=required(string()),
            resources=list_of(record(name=required(string()), kind=required(string()))),
        ),
        "The kinds that the member serves.",
    ),
    nodeSummary=record(totalNum=int32(), readyNum=int32()),
    resourceSummary=record(
        allocatable=map_of(QUANTITY, "What the nodes offer."),
        allocated=map_of(QUANTITY, "What pods on nodes have requested."),
        allocating=map_of(QUANTITY, "What pods that wait for a node have requested."),
        allocatableModelings=list_of(record(grade=required(int64()), count=required(int64()))),
    ),
    remedyActions=strings(),
    flotilla=engine_state(
        lastProbeTime=timestamp(),
        lastSeenTime=timestamp(),
        lastSyncTime=timestamp(),
        lastCapacityTime=timestamp(),
        changingSince=timestamp(),
        room=_ROOM,
    ),
)

CLUSTER = record("A member of the fleet.", metadata=record(name=_NAME), spec=_SPEC, status=_STATUS)

_CONDITION_MATCH = record(
    conditionType=required(name()),
    operator=required(choice(["In", "NotIn"])),
    statusValues=required(list_of(choice(["True", "False", "Unknown"]))),
)

CLUSTER_TAINT_POLICY = record(
    "Taints clusters by their conditions.",
    spec=required(
        record(
            targetClusters=cluster_affinity("The clusters that the policy watches; all when unset."),
            addOnConditions=list_of(_CONDITION_MATCH, "The taints are added when all of these match."),
            removeOnConditions=list_of(_CONDITION_MATCH, "The taints are removed when all of these match."),
            taints=required(taints("The taints to add and remove.", at_least=1)),
        )
    ),
)
