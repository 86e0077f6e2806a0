"""The service's command line. Its flags are the options of the module `reconcile`, and read the same variables."""

import argparse
import dataclasses
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

from .._api.errors import InvalidInput
from .._engine import EngineOptions
from .._fleet.member_credentials import MemberCredentials
from .._kube.credentials import Connection
from .._kube.network.proxies import HEADER_OPTIONS

MODULE = "ansible_collections.flotilla.kube.service"
PORT = 9470
# Where a renewed token is stored. They are no flags, because an older service would refuse those.
STATE_DIR_VARIABLE = "FLOTILLA_STATE_DIR"
TOKEN_SECRET_VARIABLE = "FLOTILLA_TOKEN_SECRET"

# Each option of the connection, and the other name that its variable may have.
_FLAGS = {
    **dict.fromkeys(("kubeconfig", "context", "host", "proxy", "no_proxy", "impersonate_user", "impersonate_groups")),
    "client_cert": "cert_file",
    "client_key": "key_file",
    "ca_cert": "ssl_ca_cert",
    "validate_certs": "verify_ssl",
    "persist_config": None,
}
# Anyone on the machine can read a command line, so these come from variables alone.
_LOGINS = ("api_key", "username", "password")
_TRUTHS = {
    **dict.fromkeys(("true", "yes", "on", "1", "y", "t"), True),
    **dict.fromkeys(("false", "no", "off", "0", "n", "f"), False),
}


@dataclass(frozen=True, slots=True)
class Invocation:
    """The parsed command line."""

    hub: Connection
    settings: EngineOptions
    address: tuple[str, int]
    log_level: str = "info"
    state_dir: Path | None = None
    token_secret: tuple[str, str] | None = None
    """The namespace and name of the Secret from which the hub's kubeconfig is mounted."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InvalidInput(f"{message}. See: python -m {MODULE} --help")


def parse(arguments: Sequence[str], environment: Mapping[str, str]) -> Invocation:
    flags = _flags_in(arguments)
    state_dir, secret = environment.get(STATE_DIR_VARIABLE), environment.get(TOKEN_SECRET_VARIABLE)
    namespace, _slash, name = (secret or "").partition("/")
    if secret and not (namespace and name and flags.kubeconfig):
        raise InvalidInput(f"{TOKEN_SECRET_VARIABLE} must be the NAMESPACE/NAME of the Secret that holds --kubeconfig.")
    return Invocation(
        hub=_connection(flags, environment),
        settings=_settings(flags),
        address=flags.listen,
        log_level=flags.log_level,
        state_dir=Path(state_dir) if state_dir else None,
        token_secret=(namespace, name) if secret else None,
    )


def check(arguments: Sequence[str]) -> None:
    """Refuses what the service would, for a command line that is to run elsewhere."""
    if {"-h", "--help"} & set(arguments):
        raise InvalidInput("--help would end the service at once.")
    _flags_in(arguments)


def _flags_in(arguments: Sequence[str]) -> argparse.Namespace:
    parser = build_parser()
    flags, unknown = parser.parse_known_args(arguments)
    if unknown:
        # Without their values, since `--api-key TOKEN` is a likely mistake.
        shown = (word.partition("=")[0] if word.startswith("--") else "..." for word in unknown)
        parser.error(f"unrecognized arguments: {' '.join(shown)}")
    return flags


def build_parser() -> _Parser:
    parser = _Parser(
        prog=f"python -m {MODULE}",
        description="Keeps the members in line with the hub until it is stopped.",
        epilog="ansible-doc flotilla.kube.reconcile describes the options of the same names.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--listen", type=_address, default=f"127.0.0.1:{PORT}", metavar="HOST:PORT", help="default: %(default)s")
    add("--log-level", choices=("info", "debug"), default="info", help="debug adds each request and failed reconcile")

    add = parser.add_argument_group(
        "the hub",
        "Without these: K8S_AUTH_* variables, then KUBECONFIG, then ~/.kube/config, then the pod's ServiceAccount.",
    ).add_argument
    for option in _FLAGS:
        add(_flag(option), type=_text)
    add("--api-key-file", type=_text, metavar="PATH", help="holds a bearer token; it is read again each minute")

    members = parser.add_argument_group("the members")
    add = members.add_mutually_exclusive_group().add_argument
    add("--clusters", type=_names, metavar="NAME,...", help="serve these members only")
    add("--agent-for", type=_text, metavar="NAME", help="be the agent of this pull member")
    members.add_argument("--member-kubeconfig", type=_text, metavar="PATH", help="for an agent, or local credentials")
    members.add_argument("--member-context", type=_text, metavar="NAME", help="an agent's context for its member")

    add, defaults = parser.add_argument_group("the engine").add_argument, EngineOptions()
    for option in ("probe_interval", "failure_threshold", "resync_interval", "eviction_rate"):
        number = _not_negative if option == "failure_threshold" else _positive
        add(_flag(option), type=number, default=getattr(defaults, option), metavar="N", help="default: %(default)s")
    add("--remove-residuals", action="store_true", help="delete what a member that is back should no longer hold")
    return parser


def _connection(flags: argparse.Namespace, environment: Mapping[str, str]) -> Connection:
    def variable(*spellings: str | None) -> str | None:
        return next(filter(None, (environment.get(f"K8S_AUTH_{name.upper()}") for name in spellings if name)), None)

    options: dict[str, Any] = {name: getattr(flags, name) or variable(name, alias) for name, alias in _FLAGS.items()}
    options |= {name: variable(name) for name in _LOGINS}
    options["api_key_file"] = flags.api_key_file
    if groups := options["impersonate_groups"]:
        options["impersonate_groups"] = groups.split(",")
    for name, spelling in (("validate_certs", "VERIFY_SSL"), ("persist_config", "PERSIST_CONFIG")):
        if truth := options[name]:
            if truth.lower() not in _TRUTHS:
                raise InvalidInput(f"{_flag(name)} and K8S_AUTH_{spelling} must be true or false.")
            options[name] = _TRUTHS[truth.lower()]
    headers = {name: value for name in HEADER_OPTIONS if (value := variable(f"proxy_headers_{name}"))}
    options["proxy_headers"] = headers or None
    return Connection(**options)


def _settings(flags: argparse.Namespace) -> EngineOptions:
    given = {
        field.name: getattr(flags, field.name) for field in dataclasses.fields(EngineOptions) if field.name in flags
    }
    return EngineOptions(access=MemberCredentials(flags.member_kubeconfig), long_running=True, publishes=True, **given)


def _flag(option: str) -> str:
    return "--" + option.replace("_", "-")


def _text(value: str) -> str:
    # An empty value is most likely an unset variable, and must not fall back to whatever ~/.kube/config leads to.
    if not value:
        raise argparse.ArgumentTypeError("must not be empty")
    return value


def _names(value: str) -> frozenset[str]:
    return frozenset(_text(name.strip()) for name in value.split(","))


def _not_negative(value: str) -> float:
    try:
        number = float(value)
    except ValueError:
        number = math.nan
    if not 0 <= number < math.inf:
        raise argparse.ArgumentTypeError("must be a number, and not negative")
    return number


def _positive(value: str) -> float:
    if not (number := _not_negative(value)):
        raise argparse.ArgumentTypeError("must be more than 0")
    return number


def _address(value: str) -> tuple[str, int]:
    host, _colon, port = value.rpartition(":")
    if not (host.strip("[]") and port.isdecimal() and int(port) < 1 << 16):
        raise argparse.ArgumentTypeError(f"must be a host and a port, such as 0.0.0.0:{PORT}")
    return host.strip("[]"), int(port)
