"""What the recorded fleets run, and how a release is brought to leave it half done.

The tests repeat these tasks on every recording, so add to them and change none.
"""

from __future__ import annotations

from support.api import ref
from support.examples import POLICY_API, config_map, deployment, on, weighted
from support.playbooks import run_tasks
from support.services import Service, kubeconfig_of
from support.waiting import until

SHOP = "shop"
PROBING = {"probe_interval": 1, "failure_threshold": 0}
POOL = {"example.com/pool": "api"}

# In a rollout: member1 has the second image, and edge waits for approval.
WEB = deployment(SHOP, "web", replicas=1, image="web:2")
# In a failover from member2 to member1, where it cannot start until the nodes have the labels POOL.
SETTINGS = config_map(SHOP)
API = deployment(SHOP, "api", 1, "api:1", nodeSelector=POOL, volumes=[{"name": "a", "configMap": {"name": "settings"}}])
# Deleted while member2 was down.
RETIRED = deployment(SHOP, "retired", replicas=1)
# Finished.
_JOB_POD = {"restartPolicy": "Never", "containers": [{"name": "app", "image": "migrate:1"}]}
MIGRATE = ref("batch/v1", "Job", "migrate", SHOP) | {"spec": {"template": {"spec": _JOB_POD}}}
# In a standalone Work.
TOOL = deployment(SHOP, "tool", replicas=1)
# Settled: divided, overridden, with a field that members fill in, and cluster-wide.
FRONT = deployment(SHOP, "front", replicas=3, image="front:1")
_SERVICE = ref("v1", "Service", "front", SHOP) | {"spec": {"selector": {"app": "front"}, "ports": [{"port": 80}]}}
_RULE = {"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}
_READER = ref("rbac.authorization.k8s.io/v1", "ClusterRole", "shop-reader") | {"rules": [_RULE]}
_MIRROR = {"imageOverrider": [{"component": "Registry", "operator": "replace", "value": "mirror.example.com"}]}
_OVERRIDE = ref(POLICY_API, "OverridePolicy", "mirror", SHOP) | {
    "spec": {
        "resourceSelectors": [{"apiVersion": "apps/v1", "kind": "Deployment", "name": "front"}],
        "overrideRules": [{"targetCluster": {"clusterNames": ["edge"]}, "overriders": _MIRROR}],
    }
}
_STAGES = [
    {"name": "canary", "clusters": {"clusterNames": ["member1"]}},
    {"name": "edge", "clusters": {"clusterNames": ["edge"]}, "approval": "Manual"},
]
_STAGED = {"placement": on("member1", "edge"), "flotilla": {"rollout": {"stages": _STAGES}}}
_NOT_READY = {"key": "cluster.karmada.io/not-ready", "operator": "Exists", "effect": "NoExecute"}
_WITH_BACKUP = {
    "failover": {"cluster": {"purgeMode": "Gracefully"}},
    "propagateDeps": True,
    "placement": {
        "clusterAffinities": [
            {"affinityName": "primary", "clusterNames": ["member2"]},
            {"affinityName": "backup", "clusterNames": ["member1"]},
        ],
        "clusterTolerations": [_NOT_READY | {"tolerationSeconds": 1}],
    },
}


def task(module, **options):
    return {f"flotilla.kube.{module}": options}


def reconcile(**options):
    return task("reconcile", timeout=90, **PROBING, **options)


def workload(*objects, **options):
    return task("workload", definition=objects, namespace=SHOP, wait_timeout=90, **PROBING, **options)


def settled_tasks():
    """Nothing that these deploy is touched afterwards."""
    return [
        workload(_OVERRIDE, FRONT, _SERVICE, placement={"spec": {"placement": weighted(member1=2, edge=1)}}, wait=True),
        workload(_READER, placement={"clusters": ["member1"]}, wait=True),
        workload(MIGRATE, placement={"clusters": ["member1"]}, wait=True),
        task("work", cluster="member1", name="tool", manifests=[TOOL], wait=True, wait_timeout=90, **PROBING),
    ]


def agent(servers, folder, environment=None):
    """The service of the pull member, with only the rights that the hub has given it."""
    account = ref("v1", "ServiceAccount", "flotilla-agent", "karmada-es-edge")
    login = kubeconfig_of(servers["hub"], account, folder / "edge.kubeconfig")
    flags = ("--agent-for=edge", f"--member-kubeconfig={servers['edge'].engine_kubeconfig}", "--probe-interval=1")
    return Service(folder, f"--kubeconfig={login}", *flags, environment=environment)


def scrape(servers, folder, environment=None):
    """The metrics of a service on the hub, once something is pending."""
    with Service(folder, f"--kubeconfig={servers['hub'].engine_kubeconfig}", environment=environment) as service:
        until(lambda: "flotilla_pending{" in service.get("/metrics")[1], "the service reports what is pending")
        return service.get("/metrics")[1]


def open_pool(member):
    for node in member.list("v1", "Node"):
        member.merge(node, {"metadata": {"labels": POOL}})


def binding(hub, template):
    name = f"{template['metadata']['name']}-{template['kind'].lower()}"
    return hub.get(ref("work.karmada.io/v1alpha2", "ResourceBinding", name, SHOP))


def image_on(member, template):
    return member.get(template)["spec"]["template"]["spec"]["containers"][0]["image"]


def play(form, servers, folder, environment):
    """Runs the story with the collection that `environment` leads to. No engine sees member2 come back."""
    hub, member1, member2, edge = servers.values()

    def run(*tasks):
        return run_tasks(tasks, folder, hub=hub.engine_kubeconfig, environment=environment).succeeded()

    def join(member, **options):
        return task("cluster", name=member.name, member_kubeconfig=member.engine_kubeconfig, **options)

    open_pool(member2)
    hub.create_namespace(SHOP)
    run(
        task("hub", templates=form),
        join(member1, credentials="service_account"),
        join(member2, credentials="copy"),
        join(edge, sync_mode="pull", agent_kubeconfig=folder / "joined.kubeconfig"),
    )
    with agent(servers, folder, environment) as service:
        service.logged(message="the hub is read")
        run(
            *settled_tasks(),
            workload(deployment(SHOP, "web", replicas=1), placement={"spec": _STAGED}, wait=True),
            workload(SETTINGS),
            workload(API, placement={"spec": _WITH_BACKUP}, wait=True),
            workload(RETIRED, placement={"clusters": ["member1", "member2"]}, wait=True),
            workload(WEB, placement={"spec": _STAGED}),
        )
        with member2.stopped():
            run(workload(RETIRED, state="absent"))
            until(lambda: run(reconcile()) and member1.get(API), "api fails over", seconds=120)
            rollout = run(reconcile(), task("rollout", name="web", namespace=SHOP))[1]
            service.stop()

    assert rollout["phase"] == "AwaitingApproval", rollout
    assert (image_on(member1, WEB), image_on(edge, WEB)) == ("web:2", "web:1")
    assert binding(hub, API)["spec"]["gracefulEvictionTasks"] and member2.get(API) and member1.get(SETTINGS)
    assert member2.get(RETIRED) and not member1.get(RETIRED)
    assert member1.get(MIGRATE)["status"]["succeeded"] == 1
