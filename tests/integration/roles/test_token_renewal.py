"""A service outlives the token that it was installed with, also across a restart."""

from __future__ import annotations

import asyncio
import base64
import stat

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._kube.credentials import Connection
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.requests.recorder import ChangeRecorder
from ansible_collections.flotilla.kube.plugins.plugin_utils._service.deploying import Site, deploy, undeploy
from ansible_collections.flotilla.kube.plugins.plugin_utils._service.manifests import ServiceSpec
from support.api import Api, ref
from support.clients import client_for
from support.services import Service, holder_of, kubeconfig_of
from support.tokens import DAY, age_kubeconfig, aged, lifetime_of, token_in
from support.waiting import until

pytestmark = pytest.mark.slow

RENEWED = "the token for the hub was renewed"


@pytest.fixture
def spec(hub, namespace):
    """A service that is deployed on member1."""
    spec = ServiceSpec(namespace, "default", "flotilla:1", on_hub=False)

    async def run(step):
        async with client_for(hub.server.kubeconfig) as client, client_for(hub["member1"].kubeconfig) as target:
            await step(Site(client, Connection(hub.server.kubeconfig), target), spec, ChangeRecorder())

    asyncio.run(run(deploy))
    yield spec
    asyncio.run(run(undeploy))


def mount(hub, spec, path):
    """Does what the kubelet would."""
    path.write_bytes(base64.b64decode(hub["member1"].get(spec.secret)["data"]["kubeconfig"]))
    return path


def test_a_pod_stores_a_new_token_in_its_secret_with_no_more_than_its_own_rights(hub, spec, tmp_path):
    member, mounted = hub["member1"], mount(hub, spec, tmp_path / "hub")
    old = age_kubeconfig(hub.server, mounted, hours=13)
    pod = member.get(ref("apps/v1", "Deployment", spec.name, "default"))["spec"]["template"]["spec"]
    own = kubeconfig_of(member, ref("v1", "ServiceAccount", pod["serviceAccountName"], "default"), tmp_path / "own")
    variables = {each["name"]: each["value"] for each in pod["containers"][0]["env"] if each["name"] != "PYTHONPATH"}

    with Service(tmp_path, f"--kubeconfig={mounted}", environment={**variables, "KUBECONFIG": str(own)}) as service:
        service.logged(message=RENEWED)

    new = token_in(mount(hub, spec, mounted))
    assert (new != old, lifetime_of(new)) == (True, DAY)
    assert Api(mounted).list("cluster.karmada.io/v1alpha1", "Cluster")
    assert new not in service.output


def test_a_unit_keeps_its_new_token_until_it_is_given_other_credentials(hub, spec, tmp_path):
    given, state = mount(hub, spec, tmp_path / "hub"), tmp_path / "state"
    state.mkdir()
    old = age_kubeconfig(hub.server, given, hours=13)

    def started():
        return Service(tmp_path, f"--kubeconfig={given}", environment={"FLOTILLA_STATE_DIR": str(state)})

    with started() as service:
        service.logged(message=RENEWED)
    (copy,) = state.iterdir()
    renewed = token_in(copy)
    assert (token_in(given), renewed != old, stat.S_IMODE(copy.stat().st_mode)) == (old, True, 0o600)

    with started() as service:
        until(lambda: holder_of(hub.server, "flotilla-hub") == service.identity, "it holds the hub's Lease")
    assert (token_in(copy), RENEWED in service.output) == (renewed, False)
    assert not holder_of(hub.server, "flotilla-hub")

    other = age_kubeconfig(hub.server, given, hours=1)
    with started() as service:
        service.logged(message="the hub is read")
    assert [token_in(each) for each in state.iterdir()] == [other]


def test_a_token_file_is_read_again_once_its_token_is_refused(hub, spec, tmp_path):
    token, path = token_in(mount(hub, spec, tmp_path / "hub")), tmp_path / "token"
    path.write_text(aged(hub.server, token, hours=25))
    flags = (f"--kubeconfig={hub.server.kubeconfig}", f"--api-key-file={path}")
    with Service(tmp_path, *flags) as service:
        service.logged(message="the engine cannot run, and will be tried again")
        path.write_text(f"{token}\n")
        until(lambda: service.get("/readyz")[0] == 200, "it reads the hub")
