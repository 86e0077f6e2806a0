"""Interpreters for Services, Ingresses and ServiceImports."""

import functools
import operator
from collections.abc import Sequence

from ..._api.editing import only, with_list, without
from ..._api.managed_fields import FieldSet, field_entries, has_fields
from ..._api.objects import Object, dig
from ..interpreter import Dependency, Interpreter, StatusItem, statuses_of
from ..merging import reported
from ..verdict import Verdict, healthy, progressing

_ALLOCATED = ("clusterIP", "clusterIPs", "ipFamilies", "ipFamilyPolicy", "healthCheckNodePort")


class Service(Interpreter):
    def prune(self, obj: Object) -> Object:
        service = super().prune(obj)
        spec = service.get("spec") or {}
        # What an API server allocates has no manager, and what a user chose has one.
        managed = [FieldSet.of(entry).at("spec") for entry in field_entries(obj) if has_fields(entry)]
        if managed:
            return {**service, "spec": _chosen(spec, functools.reduce(operator.or_, managed))}
        if "uid" in obj["metadata"] and "clusterIPs" in spec and spec.get("clusterIP") != "None":
            # Read from a server without its managers. An address is rarely chosen, and rarely valid elsewhere.
            return {**service, "spec": without(spec, "clusterIP", "clusterIPs")}
        return service

    def reflect(self, observed: Object) -> Object | None:
        return only(super().reflect(observed) or {}, "loadBalancer") if _is_balanced(observed) else None

    def health(self, observed: Object) -> Verdict:
        is_waiting = _is_balanced(observed) and not _has_address(observed)
        return progressing("its load balancer has no address yet") if is_waiting else healthy()

    def aggregate(self, template: Object, items: Sequence[StatusItem]) -> Object:
        points = _ingress_points(items) if _is_balanced(template) else []
        # The hub would fill in the mode that an older member leaves out.
        return _balancer_status([{"ipMode": "VIP", **point} if point.get("ip") else point for point in points])


class Ingress(Interpreter):
    def dependencies(self, obj: Object) -> list[Dependency]:
        names = {tls["secretName"] for tls in dig(obj, "spec", "tls", default=()) if tls.get("secretName")}
        return [Dependency("v1", "Secret", obj["metadata"].get("namespace") or "", name) for name in sorted(names)]

    def health(self, observed: Object) -> Verdict:
        return healthy() if _has_address(observed) else progressing("no ingress controller has given it an address")

    def aggregate(self, template: Object, items: Sequence[StatusItem]) -> Object:
        return _balancer_status(_ingress_points(items))


class ServiceImport(Interpreter):
    def dependencies(self, obj: Object) -> list[Dependency]:
        namespace, derived = obj["metadata"].get("namespace") or "", f"derived-{obj['metadata']['name']}"
        slices = {"matchLabels": {"kubernetes.io/service-name": derived}}
        return [
            Dependency("v1", "Service", namespace, derived),
            Dependency("discovery.k8s.io/v1", "EndpointSlice", namespace, label_selector=slices),
        ]


def _chosen(spec: Object, managed: FieldSet) -> Object:
    if spec.get("clusterIP") == "None":
        managed |= FieldSet.naming(["clusterIP"])
    spec = without(spec, *(field for field in _ALLOCATED if managed.child(field) is None))
    pinned = {_port_key(keys) for keys, owned in managed.at("ports").items() if owned.child("nodePort") is not None}
    ports = [port if _port_key(port) in pinned else without(port, "nodePort") for port in spec.get("ports", ())]
    return with_list(spec, "ports", ports)


def _port_key(port: Object) -> tuple[int | None, str]:
    return port.get("port"), port.get("protocol", "TCP")


def _is_balanced(service: Object) -> bool:
    return bool(dig(service, "spec", "type") == "LoadBalancer")


def _has_address(obj: Object) -> bool:
    points = dig(obj, "status", "loadBalancer", "ingress", default=())
    return any(point.get("ip") or point.get("hostname") for point in points)


def _ingress_points(items: Sequence[StatusItem]) -> list[Object]:
    by_address = {
        (point.get("hostname", ""), point.get("ip", "")): point
        for points in reported(statuses_of(items), "loadBalancer", "ingress")
        for point in points
    }
    return [by_address[address] for address in sorted(by_address)]


def _balancer_status(points: list[Object]) -> Object:
    return {"loadBalancer": with_list({}, "ingress", points)}
