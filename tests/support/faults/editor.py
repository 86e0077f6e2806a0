"""The user of the fault test: edits the hub at random, and knows from that alone what the members should hold."""

from __future__ import annotations

import itertools
from dataclasses import dataclass, field

from support.api import ref
from support.examples import NEVER_READY, condition, config_map, definition, deployment, on, policy, weighted
from support.faults.history import Key, version_of
from support.placements import in_turn, job, mounting, shares

_EDITED = ("settings-0", "settings-1", "settings-2", "kept", "web-0", "web-1", "web-2", "batch-0", "batch-1")
# These go to the members that have this label.
_LABELS = {"settings-2": "blue", "web-1": "blue", "web-2": "green", "slipped": "slip"}
_DIVIDED = "web-0"


@dataclass
class Workload:
    name: str
    homes: set = field(default_factory=set)
    templates: list = field(default_factory=list)
    """The workload's own, and then its dependency. They are kept when it is deleted."""
    exists: bool = False
    selector: int = 0


class Editor:
    def __init__(self, hub, history, rng, note):
        self._hub, self._history, self._rng, self._note = hub, history, rng, note
        self._members = sorted(hub.members)
        self._versions = itertools.count(1)
        self._workloads = {name: Workload(name) for name in (*_EDITED, "slipped", "once", "pulse")}
        self._labelled = {label: set() for label in _LABELS.values()}

        namespace, group = hub.namespace, f"{hub.namespace}.example.com"
        self.widgets = f"{group}/v1"
        self._roaming = config_map(namespace, "roaming")
        # Each container, with the preserved object in it.
        self.definition = definition(group), ref(self.widgets, "Widget", "heirloom", namespace) | {"spec": {"a": "1"}}
        self.vault = ref("v1", "Namespace", f"{namespace}-vault"), config_map(f"{namespace}-vault", "deed")

    def begin(self):
        hub, namespace = self._hub, self._hub.namespace
        # The first is in a workload's way, and the others only beside the workloads.
        for member, obj in (
            ("member3", config_map(namespace, "settings-0", a="theirs")),
            ("member1", config_map(namespace, "bystander", a="theirs")),
            ("member2", config_map(namespace, "web-1", a="theirs")),
        ):
            self._history.foreign.add((member, Key.of(obj)))
            hub[member].create_namespace(namespace)
            hub[member].apply(obj)
        self.expect(self._roaming, ())
        hub.apply(policy(self._roaming, in_turn(*self._members), "roaming", failover={"cluster": {}}), self._roaming)
        for container, content in (self.definition, self.vault):
            self._history.preserved.add(Key.of(content))
            self.fill(container, content)
        for label in self._labelled:
            for member in self._members[:2]:
                self.label(member, label, present=True)
        for workload in self._workloads.values():
            self._revise(workload)
            self._move(workload)
            self._store(workload)

    def clean_up(self):
        """What lies outside the test's namespace."""
        for server in (self._hub.server, *self._hub.members.values()):
            server.delete(self.definition[0])
            server.delete(self.vault[0])

    def expect(self, template, homes):
        """Tells the observer where it is wanted, before the edit that makes it so."""
        key, steady = Key.of(template), self._history.steady
        steady[key] = steady.get(key, set(homes)) & set(homes)

    def edit(self):
        workload = self._workloads[self._rng.choice(_EDITED)]
        action = self._rng.choice(["change", "change", "move", "move", "both", "delete"])
        if action == "delete" and workload.exists:
            self._delete(workload)
            return
        # Nothing that matters in a Job can be changed.
        is_changed = action != "move" and not (workload.name.startswith("batch") and workload.exists)
        if is_changed:
            self._revise(workload)
        if action != "change" or not is_changed:
            self._move(workload)
        self._store(workload)

    def remake(self, name=None, *, same=None):
        """Deletes a template and makes it again: as it was, or changed, perhaps in a field that is immutable."""
        workload = self._workloads[name or self._rng.choice(_EDITED)]
        self._delete(workload)
        if not (self._rng.random() < 0.4 if same is None else same):
            workload.selector += self._rng.randint(0, 1)
            self._revise(workload)
        self._store(workload)

    def pulse(self):
        """Makes an edit, and returns a function that tells whether it has reached any member."""
        workload = self._workloads["pulse"]
        self._revise(workload)
        self._store(workload)
        key, version = Key.of(workload.templates[0]), version_of(workload.templates[0])
        return lambda: any(
            copy.version == version for member in self._members for copy in self._history.states(member, key)[-1:]
        )

    def move(self, name):
        self._move(self._workloads[name])

    def template(self, name):
        return self._workloads[name].templates[0]

    def relabel(self):
        member, label = self._rng.choice(self._members), self._rng.choice(["blue", "green"])
        self.label(member, label, present=member not in self._labelled[label])

    def label(self, member, label, *, present):
        self._note(f"label {member} {label}={present}")
        (self._labelled[label].add if present else self._labelled[label].discard)(member)
        for workload in self._workloads.values():
            if _LABELS.get(workload.name) == label:
                self._house(workload, self._labelled[label])
        labels = {label: "yes" if present else None}
        self._hub.server.merge(self._hub.cluster(member), {"metadata": {"labels": labels}})

    def fill(self, container, content):
        """Makes a CRD or a Namespace, and the preserved object in it."""
        name, everywhere = f"{self._hub.namespace}-{container['kind'].lower()}", on(*self._members)
        self.expect(container, self._members)
        self.expect(content, self._members)
        self._hub.apply(policy(container, everywhere, name), container)
        self._hub.apply(policy(content, everywhere, name, preserveResourcesOnDeletion=True), content)

    def _revise(self, workload):
        name, namespace, version = workload.name, self._hub.namespace, f"v{next(self._versions)}"
        settings = config_map(namespace, name, a=version)
        if name.startswith("web"):
            replicas = self._rng.randint(3, 4) if name == _DIVIDED else 1
            pod = {"volumes": mounting(settings)} if name == _DIVIDED else {}
            annotations = NEVER_READY if self._rng.random() < 0.25 else None
            web = deployment(namespace, name, replicas, f"web:{version}", pod_annotations=annotations, **pod)
            for labels in (web["spec"]["selector"]["matchLabels"], web["spec"]["template"]["metadata"]["labels"]):
                labels["selector"] = str(workload.selector)
            workload.templates = [web, settings] if pod else [web]
            self._history.dependencies.update(map(Key.of, workload.templates[1:]))
        elif name.startswith(("batch", "once")):
            workload.templates = [job(namespace, name)]
            workload.templates[0]["spec"]["template"]["spec"]["containers"][0]["image"] = f"batch:{version}"
        else:
            workload.templates = [settings]

    def _move(self, workload):
        template, spec = workload.templates[0], {"propagateDeps": True}
        if label := _LABELS.get(workload.name):
            homes = self._labelled[label]
            placement = {"clusterAffinity": {"labelSelector": {"matchLabels": {label: "yes"}}}}
        else:
            count = 1 if template["kind"] == "Job" else 3 if workload.name == "pulse" else self._rng.randint(1, 3)
            homes = sorted(self._rng.sample(self._members, count))
            placement = weighted(**dict.fromkeys(homes, 1)) if workload.name == _DIVIDED else on(*homes)
        if workload.name == "kept":
            spec["preserveResourcesOnDeletion"] = True
            self._history.preserved.add(Key.of(template))
        self._note(f"place {workload.name} on {sorted(homes)}")
        self._house(workload, homes)
        self._hub.apply(policy(template, placement, workload.name, **spec))

    def _house(self, workload, homes):
        workload.homes = set(homes)
        for template in workload.templates:
            self.expect(template, homes)

    def _store(self, workload):
        self._note(f"store {workload.name} {version_of(workload.templates[0])}")
        workload.exists = True
        self._hub.apply(*reversed(workload.templates))

    def _delete(self, workload):
        self._note(f"delete {workload.name}")
        workload.exists = False
        for dependency in workload.templates[1:]:
            self.expect(dependency, ())
        for template in workload.templates:
            self._hub.server.delete(template)

    def make_feasible(self):
        """Undoes what would rightly stay pending: a foreign object in the way, and a label that no member has."""
        self._delete(self._workloads["settings-0"])
        for label, members in self._labelled.items():
            if not members:
                self.label(self._members[0], label, present=True)

    def differences(self):
        """Between what the members hold and what is wanted."""
        wanted = [(self._roaming, shares(self._hub, self._roaming) or {"some member": None})]
        wanted += [(template, dict.fromkeys(self._members)) for template in (*self.definition, *self.vault)]
        found = []
        for workload in self._workloads.values():
            template, homes = workload.templates[0], dict.fromkeys(workload.homes if workload.exists else ())
            if workload.exists and template["kind"] == "Job":
                # Where its copy is depends on whether it finished before it was moved.
                if not condition(self._hub.server.get(template), "Complete"):
                    found.append(f"{Key.of(template)} is not complete")
                continue
            if workload.exists and workload.name == _DIVIDED:
                # A member that was down at the time gets no share, and divided replicas then stay put.
                homes = shares(self._hub, template)
                if not homes.keys() <= workload.homes or sum(homes.values()) != template["spec"]["replicas"]:
                    found.append(f"{Key.of(template)} is divided as {homes}")
            wanted += [(template, homes), *((each, dict.fromkeys(homes)) for each in workload.templates[1:])]
        return found + [difference for template, homes in wanted for difference in self._compare(template, homes)]

    def _compare(self, template, shares):
        key = Key.of(template)
        for name, member in self._hub.members.items():
            copy = None if (name, key) in self._history.foreign else member.get(template)
            if name not in shares:
                if copy and key not in self._history.preserved:
                    yield f"{key} is still on {name}"
            elif not copy or version_of(copy) != version_of(template):
                yield f"{key} is {version_of(copy) if copy else 'missing'} on {name}"
            elif shares[name] and copy["spec"]["replicas"] != shares[name]:
                yield f"{key} has {copy['spec']['replicas']} replicas on {name}, not {shares[name]}"

    def start_afresh(self):
        """All is in order, so no earlier edit accounts for a later deletion."""
        for workload in self._workloads.values():
            for template in workload.templates:
                self._history.steady[Key.of(template)] = set(workload.homes)
