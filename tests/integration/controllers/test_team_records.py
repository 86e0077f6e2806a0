"""What a team writes in its namespace, to ask for a status or by mistake, holds up nobody else."""

from __future__ import annotations

from ansible_collections.flotilla.kube.plugins.plugin_utils._api.names import STATUS_REQUEST_ANNOTATION
from support.api import ref
from support.examples import POLICY_API, config_map, deployment, on, policy
from support.plans import mounting, override
from support.teams import has_published, publications
from support.waiting import until

PUBLICATIONS = "flotilla.kube/v1alpha1", "Publication"


def test_a_request_about_a_workload_that_cannot_be_sent_is_answered_and_keeps_no_run_waiting(hub, namespace):
    settings = config_map(namespace)
    web = deployment(namespace, **mounting(settings))
    broken = override(settings, {"plaintext": [{"path": "/no/such", "operator": "remove"}]})
    hub.apply(settings, broken, web, policy(web, on("member1"), propagateDeps=True))
    hub.converge()
    hub.real.merge(hub.binding(web), {"metadata": {"annotations": {STATUS_REQUEST_ANNOTATION: "token"}}})

    hub.converge(timeout=20)

    account = hub.binding(web)["status"]["flotilla"]["account"]
    assert (account["request"], account.get("unseen"), hub.copies(web)) == ("token", None, {})


def test_a_publication_that_a_team_has_spoilt_is_put_right_and_stops_nothing(hub, namespace):
    def selected():
        return publications(hub, namespace).get((wide["kind"], "wide"), {}).get("spec", {}).get("resourceSelectors")

    selectors = [{"apiVersion": "v1", "kind": "ConfigMap", "namespace": namespace}]
    wide = ref(POLICY_API, "ClusterPropagationPolicy", "wide")
    hub.apply(wide | {"spec": {"resourceSelectors": selectors, "placement": on("member1")}})
    with hub.reconciler(publishes=True):
        until(lambda: has_published(hub) and selected(), "the policy is published")
        [stored] = hub.real.list(*PUBLICATIONS, namespace)
        for junk in ({"metadata": {"namespace": ["shop"]}}, {"status": {"flotilla": {"lastSyncTime": "soon"}}}):
            spoilt = hub.real.merge(stored, {"spec": {"object": junk}})
            until(lambda spoilt=spoilt: hub.real.get(stored)["spec"] != spoilt["spec"], "it is put right", 20)
        assert hub.real.get(stored)["spec"] == stored["spec"]
