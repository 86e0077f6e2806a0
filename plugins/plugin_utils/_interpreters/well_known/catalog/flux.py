"""Flux. Its conditions follow the conventions, so what is added is that an object with none is not ready."""

from ...verdict import healthy
from ..checks import SUSPENDED, fails_on, needs, when
from ..description import Check, KindRules, Ref

_SECRETS = "secretRef|certSecretRef|proxySecretRef|trustedRootSecretRef"


def _sources(at: str, *kinds: str) -> tuple[Ref, ...]:
    return tuple(Ref(kind, at, "source.toolkit.fluxcd.io/v1", implied=False) for kind in kinds)


def _values(at: str) -> tuple[Ref, ...]:
    return Ref("ConfigMap", at, implied=False), Ref("Secret", at, implied=False)


def _reconciled(*refs: Ref, holders: str = "", static: tuple[Check, ...] = ()) -> KindRules:
    """`holders` are the fields of the spec that name Secrets as the spec itself does."""
    secrets = (Ref("Secret", f"{at}.{_SECRETS}") for at in ("spec", f"spec.{holders}"))
    return KindRules(
        refs=(*secrets, Ref("ServiceAccount", "spec.serviceAccountName"), *refs),
        unwatched=(SUSPENDED, *static),
        checks=(fails_on("Stalled"), needs("Ready")),
        sums=("failures|installFailures|upgradeFailures",),
        sampled=("artifact", "snapshot", "lastScanResult", "latestRef", "observedPreviousRef", "observedPolicies"),
    )


_KUBECONFIG = Ref("ConfigMap", "spec.kubeConfig.configMapRef")

KINDS = {
    "source.toolkit.fluxcd.io": {
        "GitRepository": _reconciled(
            Ref("GitRepository", "spec.include.*.repository", "source.toolkit.fluxcd.io/v1"), holders="verify"
        ),
        "OCIRepository": _reconciled(holders="verify"),
        "Bucket": _reconciled(holders="sts"),
        "HelmRepository": _reconciled(static=(when("spec.type", "oci", healthy()),)),
        "HelmChart": _reconciled(
            *_sources("spec.sourceRef", "HelmRepository", "GitRepository", "Bucket"), holders="verify"
        ),
    },
    "kustomize.toolkit.fluxcd.io": {
        "Kustomization": _reconciled(
            *_sources("spec.sourceRef", "GitRepository", "OCIRepository", "Bucket"),
            *_values("spec.postBuild.substituteFrom.*"),
            _KUBECONFIG,
            Ref("ServiceAccount", "spec.decryption.serviceAccountName"),
            holders="decryption|kubeConfig",
        )
    },
    "helm.toolkit.fluxcd.io": {
        "HelmRelease": _reconciled(
            *_sources("spec.chart.spec.sourceRef", "HelmRepository", "GitRepository", "Bucket"),
            *_sources("spec.chartRef", "OCIRepository", "HelmChart"),
            *_values("spec.valuesFrom.*"),
            _KUBECONFIG,
            Ref("Secret", "spec.chart.spec.verify.secretRef"),
            holders="kubeConfig",
        )
    },
    "image.toolkit.fluxcd.io": {
        "ImageRepository": _reconciled(),
        "ImagePolicy": _reconciled(Ref("ImageRepository", "spec.imageRepositoryRef", "image.toolkit.fluxcd.io/v1")),
        "ImageUpdateAutomation": _reconciled(
            *_sources("spec.sourceRef", "GitRepository"), holders="git.commit.signingKey"
        ),
    },
    "notification.toolkit.fluxcd.io": {"Receiver": _reconciled()},
}
