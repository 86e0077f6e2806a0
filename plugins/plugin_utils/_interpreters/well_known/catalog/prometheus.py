"""The Prometheus operator."""

from ...._api.editing import only
from ...._api.objects import Object
from ..checks import PAUSED, needs, reaches, waits_on
from ..description import KindRules, Pods, Ref
from ..paths import number

_POD_FIELDS = (
    *("nodeSelector", "tolerations", "affinity", "priorityClassName"),
    *("serviceAccountName", "imagePullSecrets", "volumes", "initContainers"),
)
# Key selectors, wherever an endpoint, a receiver or a remote store is configured.
_SELECTORS = (
    Ref("Secret", "spec.**.secret|keySecret|clientSecret|bearerTokenSecret|credentials|accessKey|secretKey.name"),
    Ref("Secret", "spec.**.basicAuth.username|password.name"),
    Ref("ConfigMap", "spec.**.configMap.name"),
)


def _template(spec: Object, _same: Object) -> Object:
    containers = [only(spec, "resources"), *(spec.get("containers") or ())]
    return {"spec": {**only(spec, *_POD_FIELDS), "containers": containers}}


def _pods(spec: Object, _same: Object) -> int:
    return number(spec, "replicas", default=1) * number(spec, "shards", default=1)


def _server(name: str, secrets: str) -> KindRules:
    """Its replicas are copies for high availability, so they are a component and not a number to divide."""
    return KindRules(
        components=(Pods(name, "spec", count=_pods, template=_template),),
        refs=(
            *_SELECTORS,
            Ref("Secret", "spec.secrets.*"),
            Ref("Secret", f"spec.{secrets}"),
            Ref("Secret", "spec.thanos.objectStorageConfig|tracingConfig"),
            Ref("ConfigMap", "spec.configMaps.*"),
        ),
        unwatched=(PAUSED,),
        checks=(
            waits_on("Reconciled", "False"),
            needs("Available"),
            reaches("updatedReplicas", "status.replicas", "replicas are updated"),
        ),
        sampled=("paused",),
    )


KINDS = {
    "monitoring.coreos.com": {
        "Prometheus": _server(
            "prometheus", "additionalScrapeConfigs|additionalAlertManagerConfigs|additionalAlertRelabelConfigs"
        ),
        "PrometheusAgent": _server("prometheus", "additionalScrapeConfigs"),
        "Alertmanager": _server("alertmanager", "configSecret"),
        "ThanosRuler": _server(
            "thanos-ruler", "queryConfig|alertmanagersConfig|objectStorageConfig|tracingConfig|alertRelabelConfigs"
        ),
        **dict.fromkeys(("ServiceMonitor", "PodMonitor", "Probe", "ScrapeConfig"), KindRules(refs=_SELECTORS)),
    }
}
