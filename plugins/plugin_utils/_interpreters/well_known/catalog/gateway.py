"""The Gateway API. The conventions judge its conditions. Backends and gateways need policies of their own."""

from ..checks import has
from ..description import KindRules, Ref

_REPORTED = has("status.conditions", "its controller has not reported on it")
_CERTIFICATES = Ref("Secret", "spec.listeners.*.tls.certificateRefs.*")
_AUTHORITIES = tuple(Ref(kind, "spec.**.caCertificateRefs.*", implied=False) for kind in ("ConfigMap", "Secret"))
_ROUTE = KindRules(sampled=("parents",))

KINDS = {
    "gateway.networking.k8s.io": {
        "GatewayClass": KindRules(checks=(_REPORTED,)),
        "Gateway": KindRules(
            refs=(
                _CERTIFICATES,
                *_AUTHORITIES,
                Ref("Secret", "spec.tls.backend.clientCertificateRef"),
                Ref("ConfigMap", "spec.infrastructure.parametersRef", implied=False),
            ),
            checks=(_REPORTED,),
            joined=("addresses",),
            sampled=("listeners",),
        ),
        "ListenerSet": KindRules(refs=(_CERTIFICATES,), checks=(_REPORTED,), sampled=("listeners",)),
        "BackendTLSPolicy": KindRules(
            refs=_AUTHORITIES,
            checks=(has("status.ancestors.*.conditions", "no gateway has reported on it"),),
            sampled=("ancestors",),
        ),
        **dict.fromkeys(("HTTPRoute", "GRPCRoute", "TLSRoute", "TCPRoute", "UDPRoute"), _ROUTE),
    }
}
