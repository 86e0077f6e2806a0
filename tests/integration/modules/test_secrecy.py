"""Tokens, keys and Secret data are in no output: of any module, of the service, in an Event or in a report.

One fleet lives through all of it, and the tests search what it left. A new module fails here until it has a step.
"""

from __future__ import annotations

import base64
import json
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._sandbox.binaries import cache_folder
from ansible_collections.flotilla.kube.plugins.plugin_utils._sandbox.settings import ClusterRequest, ClusterState
from support.api import ref
from support.checkout import CHECKOUT
from support.examples import POLICY_API
from support.fleet import start_servers, unique_name
from support.hubs import TEMPLATES
from support.playbooks import run_tasks
from support.proxy import Proxy
from support.rulebooks import Source
from support.services import Service
from support.waiting import until

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

MARKER = "pl4nted-m4rker-7f3a9c"
MODULES = sorted(path.stem for path in CHECKOUT.glob("plugins/modules/[!_]*.py"))
WRONG_TOKEN = {"api_key": f"token-{MARKER}"}
LEAKY_SCRIPTS = {
    "healthInterpretation": {"luaScript": "function InterpretHealth(secret) error(secret.data.key) end"},
    "replicaResource": {"luaScript": "function GetReplicas(secret) error(secret.data.key) end"},
}


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def spellings(secret, layers=2):
    """The secret, and what base64 makes of it wherever in a longer text it stands."""
    yield secret
    for shift in range(3 if layers else 0):
        yield from spellings(encoded("." * shift + secret)[4:-4], layers - 1)


def leaks(text, secrets):
    """Each with the text before it, which says where it is."""
    places = (text.find(spelling) for secret in secrets for spelling in spellings(secret))
    return [text[max(place - 300, 0) : place + 40] for place in places if place >= 0]


@dataclass(frozen=True)
class Step:
    """Options with which a module succeeds, and changes to them with which it fails. Each runs in check mode first."""

    module: str
    options: dict
    faults: tuple = ()

    def attempts(self):
        variants = [*((self.options | fault, True) for fault in self.faults), (self.options, False)]
        return [
            {"options": options, "fails": fails, "check": check}
            for options, fails in variants
            for check in (True, False)
        ]


@dataclass
class Record:
    secrets: set = field(default_factory=lambda: {MARKER})
    attempts: list = field(default_factory=list)
    """The module, the attempt and its result."""
    texts: dict = field(default_factory=dict)


class Story:
    def __init__(self, sandbox, fleet, folder, proxy):
        self.sandbox, self.fleet, self.folder, self.proxy = sandbox, fleet, folder, proxy
        self.hub_name, self.namespace = unique_name("hub"), unique_name("test")
        self.hub_kubeconfig = sandbox.folder / "clusters" / self.hub_name / "kubeconfig"
        self.record = Record()

    def file(self, name, text):
        (self.folder / name).write_text(text)
        return str(self.folder / name)

    def secret(self, name="key", version="first", **fields):
        data = {"data": {"key": encoded(f"{version} {MARKER}")}, "stringData": {"text": f"{MARKER} {version}"}}
        return ref("v1", "Secret", name, self.namespace) | data | fields

    def bad_secrets(self):
        return [
            self.secret(data={"key": f"{MARKER} is not base64"}),
            self.secret(data=MARKER),
            self.secret(stringData={"key": [MARKER]}),
            self.secret(type="kubernetes.io/dockerconfigjson", stringData={".dockerconfigjson": MARKER}),
        ]

    def bad_sources(self):
        head = "apiVersion: v1\nkind: Secret\nmetadata: {name: key}\nstringData:\n"
        return [
            {"definition": f"{head}  key: {MARKER}: [\n"},
            {"definition": None, "src": self.file("broken.yml", f'{head}  key: "{MARKER}\n')},
            {"definition": None, "src": f"{head}  key: {MARKER}\n"},
            {"definition": None, "template": self.file("broken.j2", f"{head}  key: {MARKER} {{{{ nowhere }}}}\n")},
        ]

    def bad_kubeconfigs(self, server):
        def with_user(**user):
            kubeconfig = json.loads(Path(server.kubeconfig).read_text())
            kubeconfig["users"][0]["user"] = user
            return kubeconfig

        plugin = {"apiVersion": "client.authentication.k8s.io/v1", "command": "echo", "args": [f'{{"token": "{MARKER}']}
        key = {"client-certificate": server.client_certificate, "client-key-data": encoded(MARKER)}
        return [
            self.file(f"refused-by-{server.name}.kubeconfig", json.dumps(with_user(token=MARKER))),
            self.file("broken.kubeconfig", f"users:\n- user: {{token: {MARKER}: [\n"),
            json.dumps(with_user(token=MARKER)),
            encoded(json.dumps(with_user(token=MARKER))),
            with_user(token=[MARKER]),
            with_user(token=f"{MARKER}\n{MARKER}"),
            with_user(**key),
            with_user(exec=plugin),
        ]

    def bad_connections(self):
        server = self.fleet.hub
        certificate = {"client_cert": server.client_certificate}
        return [
            *({"kubeconfig": kubeconfig} for kubeconfig in self.bad_kubeconfigs(server)),
            certificate | {"client_key": f"-----BEGIN PRIVATE KEY-----\n{MARKER}\n-----END PRIVATE KEY-----"},
            certificate | {"client_key": encoded(Path(server.client_key).read_text())},
            {"username": "nobody", "password": MARKER},
            {"host": server.url.replace("//", f"//nobody:{MARKER}@")},
            {"proxy": self.proxy.url.replace("//", f"//nobody:{MARKER}@")},
            {"proxy_headers": f"nobody:{MARKER}"},
            {"proxy_headers": [f"nobody:{MARKER}"]},
        ]

    def arrival(self):
        first, second, third = self.fleet.members
        with_key = json.loads(Path(second.kubeconfig).read_text())
        with_key["users"][0]["user"] |= {
            "client-certificate": second.client_certificate,
            "client-key": second.client_key,
        }
        bad_members = [{"member_kubeconfig": kubeconfig} for kubeconfig in self.bad_kubeconfigs(first)]
        hub = {"name": self.hub_name, "role": "hub", "audit_log": True}
        pull = {"sync_mode": "pull", "agent_kubeconfig": str(self.folder / "agent.kubeconfig")}
        return [
            Step("sandbox", {"path": str(self.sandbox.folder), "clusters": [hub]}, [{"binaries": str(self.folder)}]),
            Step("hub", {"templates": TEMPLATES}, [WRONG_TOKEN, *self.bad_connections()]),
            Step("cluster", {"name": "first", "member_kubeconfig": first.kubeconfig}, [WRONG_TOKEN, *bad_members]),
            Step("cluster", {"name": "second", "member_kubeconfig": with_key, "credentials": "copy"}),
            Step("cluster", {"name": "third", "member_kubeconfig": third.kubeconfig, **pull}),
            Step("reconcile_deployment", self.reconcilers, [WRONG_TOKEN, {"arguments": [f"--api-key={MARKER}"]}]),
        ]

    @property
    def reconcilers(self):
        target = json.loads(Path(self.fleet["member1"].kubeconfig).read_text())
        return {"image": "flotilla:1", "namespace": self.namespace, "replicas": 0, "target_kubeconfig": target}

    def override(self, name, **step):
        selector = {"apiVersion": "v1", "kind": "Secret", "name": name}
        spec = {"resourceSelectors": [selector], "overrideRules": [{"overriders": {"plaintext": [step]}}]}
        return ref(POLICY_API, "OverridePolicy", name, self.namespace) | {"spec": spec}

    def releases(self):
        rollout = {"stages": [{"name": "canary", "clusters": {"clusterNames": ["first"]}}]}
        staged = {"clusters": ["first", "second"], "spec": {"flotilla": {"rollout": rollout}}}
        added = self.override("key", path="/data/added", operator="add", value=encoded(MARKER))
        bad = [*({"definition": secret} for secret in self.bad_secrets()), *self.bad_sources()]
        standalone_works = {"cluster": "first", "name": "key", "manifests": [self.secret("by-hand")], "wait": True}
        named = {"api_version": "v1", "kind": "Secret", "namespace": self.namespace, "name": "key"}
        changed = [self.secret(version="second"), added]
        return [
            Step("workload", {"definition": self.secret(), "placement": staged, "wait": True}),
            Step("plan", {"definition": changed}, [WRONG_TOKEN, *bad]),
            Step("workload", {"definition": changed, "placement": staged, "wait": True}, [WRONG_TOKEN, *bad]),
            Step("rollout", named | {"operation": "rollback", "revision": 1}, [WRONG_TOKEN, {"revision": 9}]),
            Step("rollout_info", named, [WRONG_TOKEN]),
            Step("rebalance", named, [WRONG_TOKEN]),
            Step("work", standalone_works, [WRONG_TOKEN, *({"manifests": secret} for secret in self.bad_secrets())]),
        ]

    @property
    def leaky_customization(self):
        spec = {
            "target": {"apiVersion": "v1", "kind": "Secret"},
            "customizations": LEAKY_SCRIPTS,
        }
        return ref("config.karmada.io/v1alpha1", "ResourceInterpreterCustomization", "secrets") | {"spec": spec}

    def failures(self):
        """Secrets that a member refuses, an override that fails, and a script that tries to tell."""
        refused = self.override("refused", path="/data/key", operator="replace", value=f"{MARKER} is not base64")
        failing = self.override("failing", path="/data/key/deeper", operator="replace", value=MARKER)
        objects = [*map(self.secret, ("refused", "failing", "taken")), refused, failing]
        running = {"cluster": "first", "kind": "Secret", "namespace": self.namespace, "name": "running"}
        retain = {"operation": "Retain", "desired": self.secret(), "observed": self.secret(version="second")}
        leaky = {"customization": self.leaky_customization, "operation": "InterpretHealth", "desired": None}
        return [
            Step("health_scripts", {"state": "absent"}, [WRONG_TOKEN]),
            Step("interpret", retain, [leaky, {"desired": [MARKER]}, {"status_items": {"key": MARKER}}]),
            Step("workload", {"definition": objects, "placement": {"clusters": ["first"]}}),
            Step("promote", running, [WRONG_TOKEN, {"name": "taken"}]),
        ]

    def inspection(self):
        return [
            Step("cluster_info", {}, [WRONG_TOKEN]),
            Step("workload_info", {}, [WRONG_TOKEN]),
            Step("work_info", {}, [WRONG_TOKEN]),
            Step("resource_info", {"kind": "Secret"}, [WRONG_TOKEN]),
            Step("log_info", {"namespace": self.namespace, "labels": {"app": "web"}}, [WRONG_TOKEN]),
            Step("audit", {"recheck_after": 0, "repair": True}, [WRONG_TOKEN, {"repair": False, "fail_on": "any"}]),
            Step("reconcile", {}, [WRONG_TOKEN]),
        ]

    def departure(self):
        absent = {"state": "absent"}
        return [
            Step("work", {"cluster": "first", "name": "key"} | absent),
            Step("workload", {"definition": self.secret()} | absent),
            Step("reconcile_deployment", self.reconcilers | absent),
            Step("cluster", {"name": "first", "workloads": "remove"} | absent),
            Step("hub", absent),
        ]

    def play(self, name, steps, before=()):
        """The options are in a file of variables, because Ansible quotes the playbook around a task that fails."""
        attempts = [step.attempts() for step in steps]
        tasks = [
            {
                f"flotilla.kube.{step.module}": f"{{{{ attempts[{number}][item].options }}}}",
                "check_mode": f"{{{{ attempts[{number}][item].check }}}}",
                "loop": list(range(len(attempts[number]))),
            }
            for number, step in enumerate(steps)
        ]
        flags = ["-vvvv", "--diff", f"--extra-vars=@{self.file('attempts.json', json.dumps({'attempts': attempts}))}"]
        settings = {"hub": self.hub_kubeconfig, "environment": {"XDG_CACHE_HOME": cache_folder().parent}}
        run = run_tasks([*before, *tasks], self.folder, *flags, timeout=500, **settings)
        self.record.texts[name] = run.output
        for step, tried, looped in zip(steps, attempts, run[-len(steps) :], strict=True):
            self.record.attempts += [(step.module, *pair) for pair in zip(tried, looped["results"], strict=True)]

    def collect_credentials(self, hub):
        servers = [hub, *self.fleet.servers]
        stored = [
            *hub.list("v1", "Secret", "karmada-cluster"),
            *self.fleet["member1"].list("v1", "Secret", self.namespace),
        ]
        kubeconfigs = [
            *(base64.b64decode(each["data"]["kubeconfig"]) for each in stored if "kubeconfig" in each["data"]),
            *(Path(path).read_text() for server in servers for path in (server.kubeconfig, server.engine_kubeconfig)),
            (self.folder / "agent.kubeconfig").read_text(),
        ]
        # The end of a ServiceAccount's token is its signature.
        self.record.secrets |= {json.loads(text)["users"][0]["user"]["token"][-40:] for text in kubeconfigs}
        self.record.secrets |= {Path(server.client_key).read_text().splitlines()[2] for server in servers}

    def serve(self, hub):
        """The service sees a Secret refused, a script fail, and a member turn a token away."""
        credential = hub.get(ref("v1", "Secret", "second", "karmada-cluster"))
        refused = encoded(Path(self.bad_kubeconfigs(self.fleet["member2"])[0]).read_text())
        flags = [f"--kubeconfig={self.hub_kubeconfig}", "--probe-interval=1", "--failure-threshold=0"]
        awaited = {"ApplyFailed", "InterpreterFailed", "ClusterNotReady"}
        with Service(self.folder, *flags, "--log-level=debug") as service:
            service.logged(message="the hub is read")
            until(lambda: service.metrics().get(("flotilla_leases_held", "member")) == 2, "it serves both members")
            work = ref("work.karmada.io/v1alpha1", "Work", "key", "karmada-es-first")
            hub.merge(work, {"spec": {"workload": {"manifests": [self.secret("by-hand", data={"key": MARKER})]}}})
            hub.apply(self.leaky_customization)
            hub.merge(credential, {"data": {"kubeconfig": refused}})
            until(lambda: awaited <= {event["reason"] for event in hub.list("v1", "Event")}, f"Events {awaited}")
            self.record.texts["metrics"] = service.get("/metrics")[1]
        self.record.texts["service log"] = service.output

    def tell(self):
        first = self.fleet["member1"]
        first.create_namespace(self.namespace)
        for theirs in (self.secret("taken", "theirs"), self.secret("running")):
            theirs["metadata"]["annotations"] = {"kubectl.kubernetes.io/last-applied-configuration": json.dumps(theirs)}
            first.create(theirs)
        self.play("arrival", [*self.arrival(), *self.releases(), *self.failures()])
        [hub] = start_servers(self.sandbox, {self.hub_name: "hub"})
        self.collect_credentials(hub)
        with Source(kubeconfig=str(self.hub_kubeconfig)) as source:
            self.serve(hub)
            source.wait_for("ClusterNotReady", cluster="second")
        self.record.texts["event source"] = json.dumps(source.events)
        self.record.texts["Events"] = json.dumps(hub.list("v1", "Event"))

        # The script's failures stay in the stored status, and the audit can plan again.
        hub.delete(self.leaky_customization)
        first.merge(self.secret(), {"stringData": {"key": f"edited {MARKER}"}})
        reports = {"audit_html_report": self.folder / "audit.html", "audit_json_report": self.folder / "audit.json"}
        role = {
            "ansible.builtin.import_role": {"name": "flotilla.kube.audit"},
            "vars": reports | {"audit_recheck_after": 0},
        }
        lookup = {"ansible.builtin.debug": {"msg": "{{ lookup('flotilla.kube.member_kubeconfig', 'first') }}"}}
        self.play("departure", [*self.inspection(), *self.departure()], before=[role, lookup])
        self.record.texts |= {path.name: path.read_text() for path in reports.values()}


@pytest.fixture(scope="module")
def record(sandbox, fleet, tmp_path_factory):
    with Proxy(fleet.hub, connect=True) as proxy:
        story = Story(sandbox, fleet, tmp_path_factory.mktemp("secrecy"), proxy)
        try:
            story.tell()
        finally:
            sandbox.ensure([ClusterRequest(story.hub_name, ClusterState.ABSENT)])
            for member in fleet.members:
                member.delete(ref("v1", "Namespace", story.namespace))
    return story.record


@pytest.mark.parametrize("prefix", ["", "a", "ab"])
def test_the_search_finds_the_marker_inside_base64(prefix):
    plain = f"{prefix}{MARKER} and more"
    assert all(leaks(text, [MARKER]) for text in (plain, encoded(plain), encoded(f"key: {encoded(plain)}")))


@pytest.mark.parametrize("module", MODULES)
def test_a_module_leaks_no_secret_when_it_succeeds_or_fails_in_either_mode(record, module):
    attempts = [(attempt, result) for name, attempt, result in record.attempts if name == module]

    assert leaks(json.dumps([result for _, result in attempts]), record.secrets) == []
    assert len({(attempt["check"], attempt["fails"]) for attempt, _ in attempts}) == 4, "Give it a Step with a fault."
    # Only a failure has a message. Later releases of ansible-core show callbacks no `failed` in a loop's items.
    assert [result for attempt, result in attempts if ("msg" in result) != attempt["fails"]] == []


@pytest.mark.parametrize(
    ("name", "proof"),
    [
        ("arrival", "******** (changed)"),
        ("departure", "Drifted"),
        ("departure", '"current-context": "first"'),
        ("event source", "401 Unauthorized"),
        ("service log", "ApplyFailed"),
        ("service log", "hub: GET /api"),
        ("arrival", "hub: GET /api"),
        ("metrics", "flotilla_pending"),
        ("Events", "InterpreterFailed"),
        ("audit.html", "/data/key"),
        ("audit.json", "/data/key"),
    ],
)
def test_what_is_printed_logged_or_reported_holds_no_secret(record, name, proof):
    assert leaks(record.texts[name], record.secrets) == []
    assert proof in record.texts[name]
