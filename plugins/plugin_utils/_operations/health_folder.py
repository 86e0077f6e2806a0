"""Reads Argo CD's health scripts from a folder laid out like its `resource_customizations`, as customizations."""

import re
from collections.abc import Callable
from pathlib import Path

from .._api import names
from .._api.errors import InvalidInput
from .._api.field_errors import refuse
from .._api.kinds.customizations import Customization
from .._api.objects import Object, ObjectKey
from .._api.resources import CUSTOMIZATION
from .._interpreters.interpreter import InterpreterError
from .._interpreters.lua import LuaPool
from .._interpreters.lua.argo_cd import ArgoScript

_FILE = "health.lua"
_LAYOUT = f"GROUP/KIND/{_FILE}, or KIND/{_FILE} for the core group"
_PLACE = re.compile(r"(?:(?P<group>[a-z0-9*.-]+)/)?(?P<kind>[A-Za-z0-9*-]+)")


def read_health_scripts(
    folder: Path, set_name: str, lua: LuaPool, read: Callable[[Path], bytes] = Path.read_bytes
) -> list[Object]:
    """Fails with every script that is misplaced or does not compile. Blocks."""
    if not folder.is_dir():
        raise InvalidInput(f"{folder} is not a folder. Give one that holds {_LAYOUT}.")
    by_name: dict[str, Object] = {}
    errors = []
    # `**` follows no link to a folder, and `*` does.
    for path in sorted({path for pattern in ("*", "*/*", "**") for path in folder.glob(f"{pattern}/{_FILE}")}):
        try:
            source = read(path).decode("utf-8-sig")
            customization = _customization(path.parent.relative_to(folder).as_posix(), source, set_name)
            ArgoScript(str(path), source, lua).check()
        except InterpreterError as error:
            errors.append(str(error))
        except (InvalidInput, OSError, UnicodeDecodeError) as error:
            errors.append(f"{path}: {error}")
        else:
            if by_name.setdefault(customization["metadata"]["name"], customization) is not customization:
                errors.append(f"{path}: another folder names the same kinds, since _ and * mean the same")
    refuse(errors)
    if not by_name:
        raise InvalidInput(f"{folder} holds no health script. It must hold {_LAYOUT}.")
    return list(by_name.values())


def _customization(place: str, source: str, set_name: str) -> Object:
    found = _PLACE.fullmatch(place.replace("_", "*"))
    if found is None:
        raise InvalidInput(f"a script must be at {_LAYOUT}")
    if not source.strip():
        raise InvalidInput("the script is empty")
    group, kind = found["group"] or "", found["kind"]
    name = names.unique_name(ObjectKey(group, kind, set_name, f"{set_name}-{group}"))
    spec = Customization.argo_cd_spec(f"{group}/*" if group else "v1", kind, source)
    return CUSTOMIZATION.new(name, labels={names.HEALTH_SCRIPTS_LABEL: set_name}) | {"spec": spec}
