"""Gives kubernetes.core's modules a short-lived credential for a member."""

import os
import re
import tempfile
from collections.abc import Mapping, Sequence
from typing import Any

from ansible import constants

from ..._api.errors import FlotillaError, InvalidInput
from ..._api.field_errors import explain
from ..._api.objects import Object
from ..._api.patches import sparse
from ..._api.resources import SERVICE_ACCOUNT
from ..._fleet.member_credentials import MemberCredentials
from ..._kube.client import Client
from ..._operations.info.members.fan_out import FanOut
from ..._operations.info.members.tokens import MemberToken, issue_token
from ..connections import hub_connection, kubeconfig_option
from ..options import require_within

# No API server issues a token for less.
_RANGES = {"expiration_seconds": (600, 86400), "timeout": (1, 3600)}
_OVERRIDING_VARIABLES = ("K8S_AUTH_HOST", "K8S_AUTH_API_KEY")


async def member_credentials(names: Sequence[str], options: Mapping[str, Any]) -> list[Object]:
    require_within(options, _RANGES)
    if not options["format"] and (variable := next(filter(os.environ.get, _OVERRIDING_VARIABLES), None)):
        raise InvalidInput(
            f"{variable} is set, and kubernetes.core prefers it to a kubeconfig, so a task would act on the hub. "
            "Use format='options', or for another program format='kubeconfig'."
        )
    account = _service_account(options["service_account"])
    access = MemberCredentials(kubeconfig_option(options, "member_kubeconfig"), os.environ)
    async with Client(hub_connection(options, os.environ), name="hub") as hub:
        members = FanOut(hub, access, options["timeout"], names)
        answers = await members.ask(lambda member: issue_token(member, account, options["expiration_seconds"]))
    if failures := [f"{name}: {why}" for name, why in answers.unreadable.items()]:
        raise FlotillaError(f"No credential was issued for:\n{explain(failures)}")
    form = _as_options if options["format"] == "options" else MemberToken.kubeconfig
    return [form(answers.answered[name]) for name in names]


def _service_account(text: str | None) -> Object | None:
    if text is None:
        return None
    if not (parts := re.fullmatch(r"([a-z0-9][-a-z0-9]*)/([a-z0-9][-a-z0-9.]*)", text)):
        raise InvalidInput("service_account must be a namespace and a name, such as shop/debugger.")
    return SERVICE_ACCOUNT.new(parts[2], parts[1])


def _as_options(issued: MemberToken) -> Object:
    """Each takes the place of a K8S_AUTH_* variable, which is the hub's."""
    endpoint = issued.endpoint
    optional = {"ca_cert": endpoint.ca_pem and _file_for_this_run(endpoint.ca_pem), "proxy": endpoint.proxy_url}
    required = {"host": endpoint.server, "api_key": issued.token.text, "validate_certs": not endpoint.insecure}
    return required | sparse(optional)


def _file_for_this_run(certificate: str) -> str:
    """Ansible removes this folder when it ends."""
    with tempfile.NamedTemporaryFile("w", suffix=".crt", dir=constants.DEFAULT_LOCAL_TMP, delete=False) as file:
        file.write(certificate)
    return file.name
