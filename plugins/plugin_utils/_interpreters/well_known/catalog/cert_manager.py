"""cert-manager. The Secrets that it writes, a certificate's and an ACME account's, are each member's own."""

from ..checks import fails_on, needs, rests_on, unless
from ..description import KindRules, Ref

# A failed issuance is tried again, but not within the hour.
_CERTIFICATE = KindRules(
    refs=(Ref("Issuer", "spec.issuerRef", "cert-manager.io/v1"), Ref("Secret", "spec.keystores.*.passwordSecretRef")),
    checks=(unless(rests_on("Ready"), fails_on("Issuing", "False", "Failed")), needs("Ready")),
    earliest=("notAfter", "renewalTime"),
    latest=("notBefore", "lastFailureTime"),
)
_CREDENTIALS = (
    "acme.externalAccountBinding.keySecretRef",
    "acme.solvers.*.dns01.*.accountSecretRef|serviceAccountSecretRef|tokenSecretRef|tsigSecretSecretRef",
    "acme.solvers.*.dns01.*.accessTokenSecretRef|clientSecretSecretRef|clientTokenSecretRef",
    "acme.solvers.*.dns01.*.apiKeySecretRef|apiTokenSecretRef|accessKeyIDSecretRef|secretAccessKeySecretRef",
    "ca.secretName",
    "vault.caBundleSecretRef|clientCertSecretRef|clientKeySecretRef",
    "vault.auth.tokenSecretRef",
    "vault.auth.*.secretRef|secretName",
    "venafi.*.apiTokenSecretRef|caBundleSecretRef|credentialsRef",
)

KINDS = {
    "cert-manager.io": {
        "Certificate": _CERTIFICATE,
        "CertificateRequest": KindRules(
            checks=(
                fails_on("Denied"),
                fails_on("InvalidRequest"),
                fails_on("Ready", "False", "Failed"),
                needs("Ready"),
            )
        ),
        "Issuer": KindRules(
            refs=(
                *(Ref("Secret", f"spec.{path}") for path in _CREDENTIALS),
                Ref("ServiceAccount", "spec.**.serviceAccountRef"),
            ),
            checks=(needs("Ready"),),
        ),
        "ClusterIssuer": KindRules(checks=(needs("Ready"),)),
    }
}
