"""Image references, taken apart as registry/repository:tag."""

import re

from .json_patch import Inapplicable

_HOST_LABEL = r"[a-zA-Z0-9]+(?:-+[a-zA-Z0-9]+)*"
_HOST = rf"(?:{_HOST_LABEL}(?:\.{_HOST_LABEL})*|\[[a-fA-F0-9:]+\])(?::[0-9]+)?"
_SEGMENT = r"[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*"
_TAG = re.compile(r"\w[\w.-]{0,127}", re.ASCII)
_DIGEST = re.compile(r"[A-Za-z][A-Za-z0-9]*(?:[-_+.][A-Za-z][A-Za-z0-9]*)*:[0-9a-fA-F]{32,}")
_REFERENCE = re.compile(
    rf"(?P<name>(?:{_HOST}/)?{_SEGMENT}(?:/{_SEGMENT})*)"
    rf"(?::(?P<tag>{_TAG.pattern}))?"
    r"(?:@(?P<digest>sha256:[0-9a-f]{64}|sha384:[0-9a-f]{96}|sha512:[0-9a-f]{128}))?",
    re.ASCII,
)


def override_image(image: object, path: str, component: str, operator: str, value: str) -> str:
    reference = _REFERENCE.fullmatch(image) if isinstance(image, str) else None
    if reference is None:
        raise Inapplicable(f"{path} does not hold a valid image reference")
    registry, repository = _split_name(reference["name"])
    # A tag and a digest are one component, and where an image has both, the tag is the one that stays.
    version = reference["tag"] or reference["digest"] or ""

    match component:
        case "Registry":
            registry = _edited(registry, operator, value)
        case "Repository":
            repository = _edited(repository, operator, value)
        case "Tag":
            edited = _edited(version, operator, value)
            # Karmada passes over an edit whose result is neither a tag nor a digest, such as a suffix on a digest.
            if operator == "remove" or _TAG.fullmatch(edited) or _DIGEST.fullmatch(edited):
                version = edited
        case _:
            raise Inapplicable(f"the component {component!r} is not Registry, Repository or Tag")

    name = f"{registry}/{repository}" if registry else repository
    separator = "@" if ":" in version else ":"
    return f"{name}{separator}{version}" if version else name


def _split_name(name: str) -> tuple[str, str]:
    first, slash, rest = name.partition("/")
    is_host = "." in first or ":" in first or first == "localhost"
    return (first, rest) if slash and is_host else ("", name)


def _edited(part: str, operator: str, value: str) -> str:
    return {"add": part + value, "replace": value, "remove": ""}.get(operator, part)
