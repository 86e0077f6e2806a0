"""OpenShift, and its Operator Lifecycle Manager."""

from ...._api.objects import Object
from ...verdict import healthy, progressing
from ..checks import PAUSED, fails_on, has, reaches, unless, waits_on, when
from ..description import KindRules, Ref, Retained, StatusPhase
from ..paths import find

_BUILD_INPUTS = (
    Ref("Secret", "spec.**.sourceSecret|pullSecret|pushSecret|secretReference|secretKeyRef"),
    Ref("Secret", "spec.source.secrets.*.secret"),
    Ref("ConfigMap", "spec.source.configMaps.*.configMap"),
    Ref("ConfigMap", "spec.**.configMapKeyRef"),
)


def _follows_an_image_stream(container: Object, spec: Object) -> bool:
    return container.get("name") in find(spec, "triggers.*.imageChangeParams.containerNames.*")


def _is_image_trigger(trigger: Object, _spec: Object) -> bool:
    return "imageChangeParams" in trigger


KINDS = {
    "apps.openshift.io": {
        "DeploymentConfig": KindRules(
            replicas="spec.replicas",
            templates=("spec.template",),
            retained=(
                Retained("spec.template.spec.containers", "name", ("image",), _follows_an_image_stream),
                Retained("spec.template.spec.initContainers", "name", ("image",), _follows_an_image_stream),
                Retained(
                    "spec.triggers",
                    "imageChangeParams.from.name",
                    ("imageChangeParams.lastTriggeredImage",),
                    _is_image_trigger,
                ),
            ),
            dated=True,
            checks=(
                fails_on("Progressing", "False", "ProgressDeadlineExceeded", "RolloutCancelled"),
                when("spec.test", True, healthy("it is a test, and rests at no replicas")),
                unless(PAUSED, reaches("updatedReplicas", "spec.replicas", "replicas are updated")),
                reaches("availableReplicas", "spec.replicas", "replicas are available"),
                PAUSED,
                waits_on("Progressing", "Unknown"),
                waits_on("Progressing", "True", "ReplicationControllerUpdated"),
            ),
            sampled=("latestVersion", "details"),
        )
    },
    "route.openshift.io": {
        "Route": KindRules(refs=(Ref("Secret", "spec.tls.externalCertificate"),), joined=("ingress",))
    },
    "build.openshift.io": {
        "BuildConfig": KindRules(refs=_BUILD_INPUTS, sampled=("lastVersion",)),
        "Build": KindRules(
            refs=_BUILD_INPUTS,
            phase=StatusPhase(
                "phase", healthy=("Running", "Complete"), failed=("Failed", "Error", "Cancelled"), pending="New"
            ),
            earliest=("startTimestamp",),
            ended=("completionTimestamp",),
        ),
    },
    "image.openshift.io": {
        "ImageStream": KindRules(
            checks=(
                when(
                    "status.tags.*.conditions.type=ImportSuccess.status",
                    "False",
                    progressing("a tag could not be imported"),
                ),
            ),
            sampled=("dockerImageRepository",),
        )
    },
    "operators.coreos.com": {
        "Subscription": KindRules(
            checks=(
                fails_on("InstallPlanFailed"),
                waits_on("ResolutionFailed"),
                # An upgrade that waits for approval leaves the installed version running.
                has(
                    "status.installedCSV",
                    "its operator is not installed",
                    "status.conditions.type=InstallPlanPending.reason",
                ),
                unless(
                    when("spec.installPlanApproval", "Manual", healthy()),
                    when("status.state", "UpgradePending", progressing("its operator is being upgraded")),
                ),
            ),
            latest=("lastUpdated",),
            sampled=("installplan",),
        ),
        "ClusterServiceVersion": KindRules(phase=StatusPhase("phase", healthy=("Succeeded",))),
        "CatalogSource": KindRules(
            refs=(Ref("Secret", "spec.secrets.*"), Ref("ConfigMap", "spec.configMap")),
            phase=StatusPhase("connectionState.lastObservedState", healthy=("READY",)),
            sampled=("configMapReference",),
        ),
    },
}
