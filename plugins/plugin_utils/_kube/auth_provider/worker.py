"""A program that has the `kubernetes` package refresh the auth-provider on its input, and prints the new config.

It is a process of its own because that package sets no timeout, and takes its proxy from the process's environment.
It imports nothing of the collection's.
"""

import base64
import json
import os
import ssl
import sys
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

# The package refreshes only a token that it sees to be expired. This one's claims are {"exp":1}.
_EXPIRED_JWT = "e30.eyJleHAiOjF9.e30"
_REFUSED = "the issuer has no discovery document, or does not know the client"


def main() -> None:
    provider = json.load(sys.stdin)
    try:
        config = _refreshed(provider["name"], provider["config"])
    except Exception as error:
        sys.exit(_cause(error))
    if config.get("id-token") == _EXPIRED_JWT:  # The package does not report these failures.
        sys.exit(_REFUSED)
    json.dump(config, sys.stdout)


def _refreshed(name: str, config: dict[str, str]) -> dict[str, str]:
    from kubernetes.client import Configuration
    from kubernetes.config import kube_config

    package: Any = kube_config
    if name == "oidc":
        config = _for_oidc(config)
        # It fetches the discovery document with a default Configuration, which ignores HTTPS_PROXY.
        package.Configuration = lambda: _with_proxy(Configuration(), config["idp-issuer-url"])
    else:
        config.pop("access-token", None)
    kubeconfig = {
        "current-context": "only",
        "contexts": [{"name": "only", "context": {"cluster": "only", "user": "only"}}],
        "clusters": [{"name": "only", "cluster": {}}],
        "users": [{"name": "only", "user": {"auth-provider": {"name": name, "config": config}}}],
    }
    package.KubeConfigLoader(kubeconfig).load_and_set(Configuration())
    return config


def _for_oidc(config: dict[str, str]) -> dict[str, str]:
    import certifi

    # Without the authority as data, the package may not verify the issuer's certificate at all.
    file = config.get("idp-certificate-authority") or ssl.get_default_verify_paths().cafile or certifi.where()
    authority = config.get("idp-certificate-authority-data") or base64.b64encode(Path(file).read_bytes()).decode()
    return {
        "client-secret": "",  # A public client has none.
        **config,
        "idp-certificate-authority-data": authority,
        "idp-issuer-url": config["idp-issuer-url"].removesuffix("/"),
        "id-token": _EXPIRED_JWT,
    }


def _with_proxy(configuration: Any, issuer: str) -> Any:
    url = urlsplit(issuer)
    proxy = None if proxy_bypass(url.netloc) else getproxies().get(url.scheme)
    configuration.host = issuer
    configuration.proxy = proxy if not proxy or "://" in proxy else f"http://{proxy}"
    configuration.no_proxy = None
    if login := urlsplit(configuration.proxy or "").netloc.rpartition("@")[0]:
        encoded = base64.b64encode(unquote(login).encode()).decode()
        configuration.proxy_headers = {"Proxy-Authorization": f"Basic {encoded}"}
    return configuration


def _cause(error: BaseException) -> str:
    """Never the error's own text, which may quote a token."""
    if isinstance(error, ImportError):
        return f"Python lacks {error.name}, which the collection's requirements.txt installs"
    if type(error).__name__ == "ApiException" and getattr(error, "status", None):
        return _REFUSED
    if isinstance(error, KeyError) and error.args == ("id_token",):
        return "the issuer gave no id_token"
    if isinstance(error, ssl.SSLCertVerificationError):
        return "the issuer's certificate is not trusted by this machine, or by idp-certificate-authority"
    if isinstance(error, ssl.SSLError):
        return f"TLS: {error.reason}"
    if isinstance(error, OSError) and error.errno and error.errno > 0:
        return f"{error.filename}: {error.strerror}" if error.filename else os.strerror(error.errno)
    if type(error).__module__.startswith("oauthlib."):
        return f"OAuth error {getattr(error, 'error', 'in the reply')}"
    inner = error.__cause__ or error.__context__
    return _cause(inner) if inner else type(error).__name__


if __name__ == "__main__":
    main()
