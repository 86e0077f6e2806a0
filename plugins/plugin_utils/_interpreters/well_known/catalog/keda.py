"""KEDA."""

from ..checks import needs, rests_on, waits_on
from ..description import KindRules, Ref

_AUTHENTICATION = Ref("TriggerAuthentication", "spec.triggers.*.authenticationRef", "keda.sh/v1alpha1")
# Ready=False may only mean that the target, or the source of a metric, is not there yet.
_CHECKS = (rests_on("Paused", "it is paused"), needs("Ready"), waits_on("Fallback"))

KINDS = {
    "keda.sh": {
        "ScaledObject": KindRules(
            refs=(_AUTHENTICATION,), checks=_CHECKS, latest=("lastActiveTime",), sampled=("scaleTargetGVKR",)
        ),
        "ScaledJob": KindRules(
            templates=("spec.jobTargetRef.template",),
            refs=(_AUTHENTICATION,),
            checks=_CHECKS,
            latest=("lastActiveTime",),
        ),
        "TriggerAuthentication": KindRules(
            refs=(
                Ref("Secret", "spec.secretTargetRef.*"),
                Ref("Secret", "spec.**.valueFrom.secretKeyRef"),
                Ref("ConfigMap", "spec.configMapTargetRef.*"),
                Ref("ServiceAccount", "spec.boundServiceAccountToken.*.serviceAccountName"),
            )
        ),
    }
}
