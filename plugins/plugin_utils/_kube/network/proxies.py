"""Chooses the proxy for a server, from options and the environment."""

import base64
import ipaddress
from collections.abc import Mapping
from urllib.parse import urlsplit

from ..errors import CredentialsError

PROXY_VARIABLES = ("http_proxy", "https_proxy", "no_proxy")
HEADER_OPTIONS = ("proxy_basic_auth", "basic_auth", "user_agent")

_SOCKS = ("socks5://", "socks5h://")
_LOOPBACK = "localhost,127.0.0.0/8,::1"


def is_exempt(server: str, no_proxy: str) -> bool:
    """Whether a NO_PROXY list (domains, addresses, networks, any with a port, or `*`) covers the server."""
    url = urlsplit(server)
    port = url.port or (443 if url.scheme == "https" else 80)
    entries = (entry.strip().lower().removesuffix(f":{port}").strip("[]") for entry in no_proxy.split(","))
    return any(_covers(entry, url.hostname or "") for entry in entries if entry)


def from_environment(server: str, environment: Mapping[str, str]) -> str:
    """The proxy that kubectl would use when its kubeconfig names none, or ""."""

    def variable(name: str) -> str:
        return environment.get(name.upper()) or environment.get(name, "")

    if is_exempt(server, f"{_LOOPBACK},{variable('no_proxy')}"):
        return ""
    return variable(f"{urlsplit(server).scheme}_proxy")


def checked_url(proxy: str) -> str:
    url = proxy if "://" in proxy else f"http://{proxy}"
    if not url.startswith(("http://", "https://", *_SOCKS)):
        raise CredentialsError(f"a {url.partition(':')[0]} proxy is not supported. Use http, https or socks5.")
    try:
        parts = urlsplit(url)
        usable = parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise CredentialsError("the proxy's address is malformed. Give it as http://host:port, with any login escaped.")
    return url


def is_socks(proxy: str | None) -> bool:
    return (proxy or "").startswith(_SOCKS)


def is_at(proxy: str, host: str, port: int | None) -> bool:
    """Whether a TLS connection to this address is one to the proxy itself."""
    url = urlsplit(proxy)
    return (url.scheme, url.hostname, url.port or 443) == ("https", host, port)


def without_login(proxy: str) -> str:
    scheme, _separator, rest = proxy.partition("://")
    return f"{scheme}://{rest.rpartition('@')[2]}"


def headers_from_options(options: Mapping[str, str | None]) -> dict[str, str]:
    """The headers that the option `proxy_headers` stands for."""
    headers = {}
    for option, header in (("proxy_basic_auth", "Proxy-Authorization"), ("basic_auth", "Authorization")):
        if login := options.get(option):
            headers[header] = basic_authorization(login)
    if agent := options.get("user_agent"):
        headers["User-Agent"] = agent
    return headers


def basic_authorization(login: str) -> str:
    return f"Basic {base64.b64encode(login.encode()).decode()}"


def _covers(entry: str, host: str) -> bool:
    try:
        return ipaddress.ip_address(host) in ipaddress.ip_network(entry, strict=False)
    except ValueError:
        return entry == "*" or f".{host}".endswith(f".{entry.lstrip('*.')}")
