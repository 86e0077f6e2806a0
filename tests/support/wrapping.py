"""A hub's API server on which a test's templates are wrapped and unwrapped behind its back."""

from __future__ import annotations

from ansible_collections.flotilla.kube.plugins.plugin_utils._api.kinds.wrappers import wrapper_key
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.objects import ObjectKey
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.selection.policies import exclusion_reason
from support.api import ref

WRAPPER = ("flotilla.kube/v1alpha1", "ResourceTemplate")
_OUTER = ("uid", "generation", "resourceVersion", "creationTimestamp", "deletionTimestamp", "finalizers")


def wrapper_ref(template):
    place = wrapper_key(ObjectKey.of(template))
    return ref(*WRAPPER, place.name, place.namespace)


def wrapped(template):
    return _around(template, wrapper_ref(template))


def _around(content, wrapper):
    metadata = content.get("metadata", {})
    outer = {part: value for part, value in metadata.items() if part in _OUTER}
    inner = {part: value for part, value in metadata.items() if part not in _OUTER}
    body = {part: value for part, value in content.items() if part != "status"} | {"metadata": inner}
    status = {"status": {"template": content["status"]}} if "status" in content else {}
    return wrapper | {"metadata": wrapper["metadata"] | outer, "spec": {"template": body}} | status


def _unwrapped(wrapper):
    if wrapper is None or wrapper["kind"] != WRAPPER[1]:
        return wrapper
    template = wrapper["spec"]["template"]
    outer = {part: value for part, value in wrapper["metadata"].items() if part in _OUTER}
    status = wrapper.get("status", {}).get("template", {})
    return template | {"metadata": template["metadata"] | outer, "status": status}


def _is_template(target):
    return isinstance(target, dict) and not exclusion_reason(target)


class WrappingServer:
    """`real` is the server itself."""

    def __init__(self, server):
        self.real = server

    def __getattr__(self, name):
        return getattr(self.real, name)

    def apply(self, obj, **options):
        if not _is_template(obj):
            return self.real.apply(obj, **options)
        if obj["kind"] == "Namespace":
            self.real.create_namespace(obj["metadata"]["name"])
        return _unwrapped(self.real.apply(wrapped(obj), **options))

    def create(self, obj):
        return _unwrapped(self.real.create(wrapped(obj))) if _is_template(obj) else self.real.create(obj)

    def get(self, target):
        """The template, or else the hub's own object of that name."""
        wrapper = self.real.get(wrapper_ref(target)) if _is_template(target) else None
        return _unwrapped(wrapper) if wrapper else self.real.get(target)

    def list(self, api_version, kind, namespace=None, selector=None):
        if selector or not _is_template(ref(api_version, kind, "any", namespace)):
            return self.real.list(api_version, kind, namespace, selector)
        templates = map(_unwrapped, self.real.list(*WRAPPER, namespace))
        return [template for template in templates if template["kind"] == kind]

    def merge(self, target, patch, subresource=None):
        if not _is_template(target):
            return self.real.merge(target, patch, subresource)
        wrapper = wrapper_ref(target)
        return _unwrapped(self.real.merge(wrapper, _around(patch, wrapper), subresource))

    def delete(self, target):
        if not _is_template(target) or target["kind"] == "Namespace":
            reply = self.real.delete(target)
        if _is_template(target):
            reply = self.real.delete(wrapper_ref(target))
        return reply
