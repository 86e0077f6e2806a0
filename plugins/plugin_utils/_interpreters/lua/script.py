"""One script of a customization, and the eight operations, with results as `karmadactl interpret` gives them."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol

from ..._api.kinds.customizations import Customization, Operation
from ..._api.objects import Object, canonical, dig
from ..interpreter import InterpreterError
from ..verdict import Verdict, healthy, progressing
from . import shapes
from .argo_cd import ArgoScript
from .pool import LuaPool
from .protocol import ScriptRequest
from .tables import restored, without_empty_tables

_IDENTITY = (("apiVersion",), ("kind",), ("metadata", "namespace"), ("metadata", "name"))
_WITHHELD = "the script failed; its message is withheld because the object is a Secret"


class Answerer(Protocol):
    """A user's own answer to one operation: a script or a webhook."""

    def replicas(self, obj: Object) -> tuple[int, Object | None]: ...
    def components(self, obj: Object) -> list[Object]: ...
    def revise(self, obj: Object, replicas: int) -> Object: ...
    def retain(self, desired: Object, observed: Object) -> Object: ...
    def reflect(self, obj: Object) -> Object: ...
    def aggregate(self, template: Object, items: list[Object] | None) -> Object: ...
    def health(self, obj: Object) -> Verdict: ...
    def dependencies(self, obj: Object) -> list[Object]: ...


@dataclass(frozen=True, slots=True)
class Script:
    """One Lua script. Call only the method that belongs to `operation`."""

    customization: str
    operation: Operation
    source: str
    pool: LuaPool

    def check(self) -> None:
        """Fails unless the script loads and defines its function."""
        self._run(None)

    def replicas(self, obj: Object) -> tuple[int, Object | None]:
        replicas, requirements = self._run([obj], results=2)
        return (
            self._read(shapes.count, replicas, "replicas"),
            self._read(shapes.optional(shapes.requirements), requirements, "requirements"),
        )

    def components(self, obj: Object) -> list[Object]:
        found = self._call(shapes.optional(shapes.list_of(shapes.component)), obj)
        return [{"name": "", "replicas": 0, **component} for component in found or ()]

    def revise(self, obj: Object, replicas: int) -> Object:
        return self._edited(self._run([obj, replicas])[0], obj)

    def retain(self, desired: Object, observed: Object) -> Object:
        return self._edited(self._run([desired, observed])[0], desired, observed)

    def reflect(self, obj: Object) -> Object:
        return self._call(shapes.table, obj)

    def aggregate(self, template: Object, items: list[Object] | None) -> Object:
        """The whole object that the script returns, of which only the status is to be trusted."""
        aggregated = self._call(shapes.table, template, items)
        self._read(shapes.optional(shapes.table), aggregated.get("status"), "result.status")
        return aggregated

    def health(self, obj: Object) -> Verdict:
        """A boolean gives no reason, and cannot say that waiting is of no use."""
        return healthy() if self._call(shapes.boolean, obj) else progressing("")

    def dependencies(self, obj: Object) -> list[Object]:
        return self._call(shapes.list_of(shapes.dependency), obj)

    def _call(self, shape: shapes.Shape[shapes.Read], *arguments: Any) -> shapes.Read:
        return self._read(shape, self._run(list(arguments))[0], "result")

    def _read(self, shape: shapes.Shape[shapes.Read], value: Any, path: str) -> shapes.Read:
        try:
            return shape(without_empty_tables(value), path)
        except shapes.WrongShape as error:
            raise self._error(str(error)) from None

    def _edited(self, value: Any, original: Object, *others: Object) -> Object:
        self._read(shapes.table, value, "result")
        edited = restored(value or {}, original, others)
        if field := changed_identity(original, edited):
            raise self._error(f"the script changed {field}; it must return the object that it was given")
        return edited

    def _run(self, arguments: list[Any] | None, results: int = 1) -> list[Any]:
        reply = self.pool.run(
            self.customization, ScriptRequest(self.source, self.operation.function, arguments, results)
        )
        if reply.failure is None:
            return reply.values
        secret = reply.may_quote_input and any(dig(argument, "kind") == "Secret" for argument in arguments or ())
        raise self._error(_WITHHELD if secret else reply.failure, reply.line)

    def _error(self, cause: str, line: int | None = None) -> InterpreterError:
        place = f"ResourceInterpreterCustomization {self.customization}, {self.operation.name} ({self.operation.field})"
        if line:
            place += f", line {line}"
        elif definition := re.search(rf"\bfunction\s++{self.operation.function}\b", self.source):
            start = self.source.count("\n", 0, definition.start()) + 1
            place += f", in the function at line {start}"
        return InterpreterError(f"{place}: {cause}")


def changed_identity(original: Object, edited: object) -> str:
    """The first field in which they are not the same object; "" if they are."""
    return next((".".join(path) for path in _IDENTITY if dig(edited, *path) != dig(original, *path)), "")


def script_errors(obj: Object, pool: LuaPool) -> Iterator[str]:
    """One for each script of a customization that does not load, or does not define its function."""
    customization = Customization.parse(obj)
    scripts: list[Script | ArgoScript] = [
        Script(customization.name, *each, pool) for each in customization.scripts.items()
    ]
    if customization.argo_cd_health:
        scripts.append(ArgoScript.of(customization, pool))
    for script in scripts:
        try:
            script.check()
        except InterpreterError as error:
            yield str(error)


def all_dependencies(scripts: Iterable[Answerer], obj: Object) -> list[Object]:
    """What any of the scripts names, once each and sorted."""
    unique = {canonical(found): found for script in scripts for found in script.dependencies(obj)}
    order = ("apiVersion", "kind", "namespace", "name")
    return sorted(unique.values(), key=lambda found: [found.get(field, "") for field in order])
