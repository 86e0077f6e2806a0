"""The eight operations, as requests to a webhook in a ResourceInterpreterContext."""

import base64
import contextlib
import uuid
from dataclasses import dataclass
from typing import Any

from ..._api.crds.webhooks import CONTEXT_VERSION
from ..._api.kinds.customizations import Operation
from ..._api.objects import GroupKind, Object, ObjectKey, canonical, clone, dig
from ..._api.patches import sparse, without_nulls
from ..._api.resources import SECRET
from ..interpreter import InterpreterError
from ..lua import shapes
from ..lua.script import changed_identity
from ..verdict import Verdict, healthy, progressing
from .configuration import Webhook
from .server import NoAnswer

with contextlib.suppress(ImportError):
    import orjson

_CONTEXT = {"apiVersion": f"config.karmada.io/{CONTEXT_VERSION}", "kind": "ResourceInterpreterContext"}
_MAX_MESSAGE_LENGTH = 500


@dataclass(frozen=True, slots=True)
class WebhookCall:
    """An `Answerer`. Call only the method that belongs to `operation`."""

    webhook: Webhook
    operation: Operation

    def replicas(self, obj: Object) -> tuple[int, Object | None]:
        response = self._ask(obj)
        requirements = self._read(response, "replicaRequirements", shapes.optional(shapes.requirements))
        return self._read(response, "replicas", shapes.count), requirements

    def components(self, obj: Object) -> list[Object]:
        found = self._read(self._ask(obj), "components", shapes.optional(shapes.list_of(shapes.component)))
        return [{"name": "", "replicas": 0, **component} for component in found or ()]

    def revise(self, obj: Object, replicas: int) -> Object:
        return self._patched(obj, self._ask(obj, replicas=replicas))

    def retain(self, desired: Object, observed: Object) -> Object:
        return self._patched(desired, self._ask(desired, observedObject=observed))

    def reflect(self, obj: Object) -> Object:
        return self._read(self._ask(obj), "rawStatus", shapes.optional(shapes.table)) or {}

    def aggregate(self, template: Object, items: list[Object] | None) -> Object:
        aggregated = self._patched(template, self._ask(template, aggregatedStatus=items))
        self._read(aggregated, "status", shapes.optional(shapes.table))
        return aggregated

    def health(self, obj: Object) -> Verdict:
        return healthy() if self._read(self._ask(obj), "healthy", shapes.boolean) else progressing("")

    def dependencies(self, obj: Object) -> list[Object]:
        return self._read(self._ask(obj), "dependencies", shapes.optional(shapes.list_of(shapes.dependency))) or []

    def _ask(self, obj: Object, **more: Any) -> Object:
        key, uid = ObjectKey.of(obj), str(uuid.uuid4())
        kind = {"group": key.group, "version": obj["apiVersion"].rpartition("/")[2], "kind": key.kind}
        request = {"uid": uid, "kind": kind, "namespace": key.namespace, "name": key.name, "object": obj, **more}
        body = canonical({**_CONTEXT, "request": sparse({**request, "operation": self.operation.name})})
        try:
            response = without_nulls(dig(orjson.loads(self.webhook.server.post(body)), "response"))
        except NoAnswer as error:
            raise self._error(str(error)) from None
        except (orjson.JSONDecodeError, orjson.JSONEncodeError):
            raise self._error("its answer is not JSON, or is nested too deeply") from None
        if dig(response, "uid") != uid:
            raise self._error("its answer has no response with the request's uid")
        if response.get("successful") is not True:
            # It may quote what it was given.
            said = "" if GroupKind.of(obj) == SECRET.group_kind else dig(response, "status", "message", default="")
            raise self._error(f"it has refused. {str(said)[:_MAX_MESSAGE_LENGTH]}".rstrip(". "))
        answer: Object = response
        return answer

    def _read(self, response: Object, field: str, shape: shapes.Shape[shapes.Read]) -> shapes.Read:
        try:
            return shape(response.get(field), field)
        except shapes.WrongShape as error:
            raise self._error(str(error)) from None

    def _patched(self, obj: Object, response: Object) -> Object:
        if not response.get("patch"):
            return obj
        if response.get("patchType") != "JSONPatch":
            raise self._error("patchType must be JSONPatch")
        import jsonpath  # Only now: few hubs need it, and every playbook would wait for it.

        try:
            steps = orjson.loads(base64.b64decode(response["patch"], validate=True))
            # Each `copy` could double the object.
            if not all(step["op"] in ("add", "remove", "replace", "move", "test") for step in steps):
                raise self._error("its patch may only add, remove, replace, move and test")
            patched: Any = jsonpath.JSONPatch(steps, unicode_escape=False).apply(clone(obj))
        except (jsonpath.JSONPatchError, jsonpath.JSONPointerError, LookupError, TypeError, ValueError):
            # The library's message may quote the object.
            raise self._error("its patch is no JSON Patch in base64, or does not fit the object") from None
        if field := changed_identity(obj, patched):
            raise self._error(f"its patch changes {field}")
        result: Object = without_nulls(patched)
        return result

    def _error(self, cause: str) -> InterpreterError:
        webhook = self.webhook
        place = f"ResourceInterpreterWebhookConfiguration {webhook.configuration}, {webhook.name}"
        return InterpreterError(f"{place}, {self.operation.name}: {cause}")
