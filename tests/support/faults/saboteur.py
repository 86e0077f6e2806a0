"""The faults. One that lasts is a generator, which yields while it waits, so that others strike meanwhile."""

from __future__ import annotations

import contextlib
import itertools
import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from support.api import ApiError, NotServed, ref
from support.examples import NEVER_READY, condition, deployment
from support.faults.history import HUB, Key, Span, Wait, version_of
from support.faults.promises import IN_FLIGHT_SECONDS
from support.faults.releaser import Releaser
from support.fleet import unique_name
from support.mortal_engine import MortalEngine
from support.placements import shares, told
from support.playbooks import start_tasks
from support.waiting import until

# How often each strikes in a round.
QUICK = Counter(
    cut_member=16,
    cut_hub=3,
    partition=5,
    relabel=14,
    remake=14,
    remake_unseen=1,
    refuse_changes=3,
    kill_engine=1,
    skew_clock=2,
    freeze_briefly=1,
    rerun_job=2,
    release_application=2,
)
# Each strikes once, in this part of a round. Nothing is written beside a frozen holder, so that one comes last.
COSTLY = {
    "delete_namespace": (0, 0.1),
    "delete_definition": (0, 0.3),
    "slip_label": (0, 0.3),
    "kill_member": (0, 0.6),
    "run_task": (0, 0.6),
    "add_rival": (0, 0.6),
    "kill_hub": (0.6, 0.8),
    "freeze_past_lease": (0.85, 1),
}
# These stop all work for many seconds, so they strike in every other round only.
_RARE = ("kill_hub", "freeze_past_lease")
# Without time to recover from these, a slow machine's engine would do nothing at all, and so nothing wrong.
_STUNNING = ("cut_hub", "kill_hub", "kill_engine", "skew_clock", "remake_unseen")
ROUND = QUICK.total() + len(COSTLY)
_ADMISSION = "admissionregistration.k8s.io/v1"
_TICK_SECONDS = 0.1


def shuffled_round(rng, number):
    places = [(rng.random(), fault) for fault in QUICK.elements()]
    places += [(rng.uniform(*part), fault) for fault, part in COSTLY.items() if number % 2 == 0 or fault not in _RARE]
    return [fault for _place, fault in sorted(places)]


def _pause(seconds, unless=lambda: False):
    """Whether the pause was cut short. Other faults may keep that from happening, which is no failure."""
    deadline = time.monotonic() + seconds
    while not unless():
        if time.monotonic() > deadline:
            return False
        yield
    return True


def _once(check):
    while not (found := check()):
        yield
    return found


def _skew(rng):
    return rng.choice([-60, 60]) * rng.uniform(2, 10)


class Saboteur:
    """Engines and tasks reach the hub through `hub_proxy`, for which `kubeconfig` is."""

    def __init__(self, hub, hub_proxy, kubeconfig, editor, observer, history, note):
        self._hub, self._hub_proxy, self._kubeconfig = hub, hub_proxy, kubeconfig
        self._editor, self._observer, self._history, self._note = editor, observer, history, note
        self._members = sorted(hub.members)
        # Kubernetes 1.29 has no admission policies.
        self._policed = [name for name in self._members if "policies" in str(hub[name].get(f"/apis/{_ADMISSION}"))]
        self._engines = [MortalEngine(kubeconfig, history.runs)]
        self._lasting = []
        self._cuts = Counter()
        self._dead = set()
        self._is_stalled = False
        self._directions = itertools.cycle([-1, 1])
        self._awaited = deployment(hub.namespace, "awaited", 1)
        self.releaser = Releaser(hub, kubeconfig, editor, history, note)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        with contextlib.ExitStack() as stack:
            for fault in self._lasting:
                stack.callback(fault.close)
            self._kill(self._engines)

    def begin(self):
        """Places the tasks' workloads while all members are up, since one that is down would rightly be left out."""
        release = deployment(self._hub.namespace, "release", 1)
        self._lasting.append(task := self._task(self._awaited, release, timeout=120, must_succeed=True))
        for _ in itertools.chain(task, self.releaser.release()):
            time.sleep(_TICK_SECONDS)

    def strike(self, fault, seed):
        """Each has random numbers of its own, since the order in which lasting faults go on depends on the machine."""
        self._note(fault)
        if lasting := getattr(self, fault)(random.Random(seed)):
            self._lasting.append(lasting)
        self._tick()
        if fault in _STUNNING:
            has_arrived = self._editor.pulse()
            self.carry_on(8, lambda: self._is_stalled or has_arrived())

    def carry_on(self, seconds, unless=lambda: False):
        for _ in _pause(seconds, unless):
            time.sleep(min(_TICK_SECONDS, seconds))
            self._tick()

    def relent(self):
        """Lets the lasting faults end, and stops the engines."""
        until(lambda: self._tick() or not self._lasting, lambda: f"these end: {self._lasting}", seconds=240)
        # A release that was cut short waits for its task.
        for _ in self.releaser.repeat():
            time.sleep(_TICK_SECONDS)
        self._kill(self._engines)

    def _tick(self):
        ended = object()
        self._lasting = [fault for fault in self._lasting if next(fault, ended) is not ended]
        for engine in self._engines:
            engine.ensure_running()

    def cut_member(self, rng):
        self._cut(self._hub.proxies[rng.choice(self._members)], rng)

    def cut_hub(self, rng):
        self._cut(self._hub_proxy, rng)

    def _cut(self, proxy, rng):
        rng.choice([proxy.cut, proxy.cut_at_next_reply])()

    def partition(self, rng):
        with self._cut_off(rng.choice(self._members)):
            yield from _pause(rng.uniform(0.5, 5))

    @contextlib.contextmanager
    def _cut_off(self, member):
        self._cuts[member] += 1
        if self._cuts[member] == 1:
            self._hub.proxies[member].refuse()
            self._history.outages[member].append(Span(time.time()))
            self._note(f"{member} is cut off")
        try:
            yield
        finally:
            self._cuts[member] -= 1
            if not self._cuts[member]:
                self._note(f"{member} is back")
                self._history.outages[member][-1].ended = time.time()
                self._hub.proxies[member].resume()

    def kill_member(self, rng):
        member = rng.choice(self._members)
        with self._cut_off(member), ThreadPoolExecutor(1) as thread:
            self._dead.add(member)
            restart = thread.submit(self._restart, member, self._hub[member], rng.uniform(0, 3))
            yield from _once(restart.done)
            restart.result()
            self._dead.remove(member)

    def kill_hub(self, rng):
        self._restart(HUB, self._hub.real, 0)

    def _restart(self, name, server, seconds):
        with self._observer.restarting(name), server.stopped():
            time.sleep(seconds)

    def refuse_changes(self, rng):
        member, name = rng.choice(self._policed), unique_name(self._hub.namespace)
        operations = rng.choice([["CREATE", "UPDATE"], ["UPDATE"], ["CREATE", "UPDATE", "DELETE"]])
        rule = {"apiGroups": ["*"], "apiVersions": ["*"], "resources": ["*"], "operations": operations}
        allowed = f"request.userInfo.username != 'engine' || request.namespace != '{self._hub.namespace}'"
        denial = {
            "matchConstraints": {"resourceRules": [rule | {"scope": "Namespaced"}]},
            "validations": [{"expression": allowed, "message": "a change freeze is on"}],
        }
        objects = [
            ref(_ADMISSION, "ValidatingAdmissionPolicy", name) | {"spec": denial},
            ref(_ADMISSION, "ValidatingAdmissionPolicyBinding", name)
            | {"spec": {"policyName": name, "validationActions": ["Deny"]}},
        ]
        yield from _once(lambda: member not in self._dead)
        self._note(f"{member} refuses {operations}")
        try:
            for obj in objects:
                self._hub[member].create(obj)
            yield from _pause(rng.uniform(3, 6))
            yield from _once(lambda: member not in self._dead)
        finally:
            self._note(f"{member} accepts again")
            for obj in objects:
                self._hub[member].delete(obj)

    def relabel(self, rng):
        self._editor.relabel()

    def slip_label(self, rng):
        """Of the two members that run a workload, one is down, and the other loses the label that selects it."""
        hub, slipped = self._hub, self._editor.template("slipped")
        down, other = rng.sample(self._members[:2], 2)
        if other in self._dead:
            down, other = other, down
        with self._cut_off(down):
            yield from _pause(10, lambda: not hub.is_ready(down))
            yield from _pause(IN_FLIGHT_SECONDS + 0.5)
            self._editor.label(other, "slip", present=False)
            yield from _pause(10, lambda: not self._cuts[other] and other not in shares(hub, slipped))
            yield from _pause(3)
            self._editor.label(other, "slip", present=True)

    def remake(self, rng):
        self._editor.remake()

    def remake_unseen(self, rng):
        """No engine runs between the deletion and the new template."""
        self._kill(self._thawed())
        self._editor.remake("batch-0", same=False)
        self._editor.remake("batch-1", same=True)
        self._editor.remake()

    def rerun_job(self, rng):
        """Tempts the engine: a finished Job is cleaned up on its member, or its policy names another, or both."""
        template, how = self._editor.template("once"), rng.choice(["clean up", "move", "both"])
        if how != "move" and condition(self._hub.server.get(template), "Complete"):
            for member in set(self._members) - self._dead:
                self._hub[member].delete(template)
        if how != "clean up":
            self._editor.move("once")

    def delete_definition(self, rng):
        return self._delete_container(*self._editor.definition, rng)

    def delete_namespace(self, rng):
        return self._delete_container(*self._editor.vault, rng)

    def _delete_container(self, container, content, rng):
        hub = self._hub
        if rng.random() < 0.5:
            self._note(f"delete {content['metadata']['name']}")
            hub.server.delete(content)
            yield from _pause(2)
        self._note(f"delete its {container['kind']}")
        hub.server.delete(container)
        while not (yield from _pause(1, lambda: not hub.server.get(container))):
            # Any change has the namespace controller try again, instead of backing off.
            with contextlib.suppress(ApiError, NotServed):
                hub.real.merge(container, {"metadata": {"annotations": {"nudged": str(time.time())}}})
        self._note(f"the {container['kind']} has gone")
        # Time for the engine to take it for deleted, and then to do its worst.
        yield from _pause(12, lambda: told(hub, container, "Scheduled").get("status") != "True")
        yield from _pause(2)
        self._note(f"restore the {container['kind']}")
        self._editor.fill(container, content)

    def _thawed(self):
        return [engine for engine in self._engines if not engine.frozen]

    def _kill(self, engines):
        for engine in engines:
            engine.kill()

    def kill_engine(self, rng):
        engine = rng.choice((yield from _once(self._thawed)))
        engine.kill()
        engine.skew = 0

    def skew_clock(self, rng):
        """A reconciler's clock is minutes off until it is next killed: behind one time, and ahead the next."""
        engine = (yield from _once(self._thawed))[0]
        engine.kill()
        engine.skew = next(self._directions) * abs(_skew(rng))
        self._note(f"skew {engine.skew:.0f} s")

    def add_rival(self, rng):
        with self._second_engine(_skew(rng)):
            yield from _pause(rng.uniform(4, 8))

    @contextlib.contextmanager
    def _second_engine(self, skew):
        self._engines.append(engine := MortalEngine(self._kubeconfig, self._history.runs, skew))
        self._note(f"a second engine, {skew:.0f} s off")
        try:
            yield
        finally:
            engine.kill()
            self._engines.remove(engine)

    def freeze_briefly(self, rng):
        with (yield from _once(self._thawed))[0].freezing():
            yield from _pause(rng.uniform(1, 4))

    def freeze_past_lease(self, rng):
        """The holder stops, a copy is spoilt behind its back, and a task that changes nothing waits for that copy."""
        yield from _pause(5, lambda: self._hub.is_healthy(self._awaited))
        holder = yield from _once(self._holder)
        with self._second_engine(rng.choice([0, _skew(rng)])):
            with holder.freezing():
                self._note("the holder is frozen")
                self._is_stalled = True
                member = rng.choice([name for name in self._members[:2] if name not in self._dead])
                spoilt = deployment(self._hub.namespace, "awaited", 1, "web:spoilt")
                self._hub[member].merge(spoilt, {"spec": spoilt["spec"]})
                yield from _pause(0.3)
                past_lease = time.monotonic() + 17
                yield from self._task(self._awaited, timeout=25)
                yield from _pause(past_lease - time.monotonic())
            self._note("the holder is thawed")
            self._is_stalled = False
            yield from _pause(2)

    def _holder(self):
        lease = self._hub.real.get(ref("coordination.k8s.io/v1", "Lease", "flotilla-hub", "karmada-system"))
        identity = lease["spec"].get("holderIdentity") or ""
        return next((engine for engine in self._thawed() if f"/{engine.pid}/" in identity), None)

    def release_application(self, rng):
        return self.releaser.release(killed_after=rng.choice([None, rng.uniform(1, 5)]))

    def run_task(self, rng):
        """A release, which may be one that never turns healthy."""
        annotations, image = rng.choice([None, None, NEVER_READY]), f"web:{rng.getrandbits(32)}"
        release = deployment(self._hub.namespace, "release", 1, image, pod_annotations=annotations)
        return self._task(release, timeout=5 if annotations else 15)

    def _task(self, *templates, timeout, must_succeed=False):
        members, run = self._members[:2], Span(time.time())
        for template in templates:
            self._editor.expect(template, members)
        self._history.runs.append(run)
        options = {"definition": templates, "placement": {"clusters": members}, "wait": True, "wait_timeout": timeout}
        task = {"flotilla.kube.workload": options | {"probe_interval": 1, "failure_threshold": 0}}
        with start_tasks([task], self._kubeconfig.parent, hub=self._kubeconfig) as playbook:
            yield from _once(lambda: playbook.process.poll() is not None)
        run.ended = time.time()
        (result,) = playbook.wait()
        self._note(f"the task for {Key.of(templates[0])}: {result['msg'] if result['failed'] else 'ok'}")
        assert not (must_succeed and result["failed"]), result["msg"]
        for template in () if result["failed"] else templates:
            self._observer.saw_success(Wait(Key.of(template), version_of(template), tuple(members), run.began))
