"""Interpreters for kinds that a member's control plane acts on, and whose conditions follow no convention."""

from ..._api.objects import Object, dig
from ..conventions import condition_with
from ..interpreter import Interpreter
from ..verdict import Verdict, described, failed, healthy, progressing


class APIService(Interpreter):
    def health(self, observed: Object) -> Verdict:
        if condition_with(observed, "Available", "True"):
            return healthy()
        unavailable = condition_with(observed, "Available", "False")
        return progressing(described(unavailable) if unavailable else "it is not available yet")


class CertificateSigningRequest(Interpreter):
    def health(self, observed: Object) -> Verdict:
        if refusal := condition_with(observed, "Denied", "True") or condition_with(observed, "Failed", "True"):
            return failed(described(refusal))
        if dig(observed, "status", "certificate"):
            return healthy()
        # Approval is for a person or a later task, which a wait must not hold up.
        approved = condition_with(observed, "Approved", "True")
        return progressing("its signer has not issued the certificate") if approved else healthy("it awaits approval")


class FlowSchema(Interpreter):
    def health(self, observed: Object) -> Verdict:
        dangling = condition_with(observed, "Dangling", "True")
        return progressing(described(dangling)) if dangling else healthy()
