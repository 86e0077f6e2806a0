# Copyright (c) the flotilla.kube contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

"""How a module reaches the hub. The names are those of kubernetes.core."""


class ModuleDocFragment:
    OPTIONS = r"""
options:
  kubeconfig:
    description:
      - The hub's kubeconfig, as a path on the control node or as a dictionary. Several paths may be given as in
        E(KUBECONFIG).
      - The default is E(K8S_AUTH_KUBECONFIG), then E(KUBECONFIG), then C(~/.kube/config).
    type: raw
  context:
    description: The hub's context in the kubeconfig. The default is E(K8S_AUTH_CONTEXT), then the current context.
    type: str
  host:
    description: The URL of the hub's API server. The default is E(K8S_AUTH_HOST).
    type: str
  api_key:
    description: A bearer token for the hub. The default is E(K8S_AUTH_API_KEY).
    type: str
  username:
    description: The user name for a hub behind HTTP basic authentication. The default is E(K8S_AUTH_USERNAME).
    type: str
  password:
    description: The password that goes with O(username). The default is E(K8S_AUTH_PASSWORD).
    type: str
  client_cert:
    description: The path of a client certificate for the hub. The default is E(K8S_AUTH_CERT_FILE).
    type: path
    aliases: [cert_file]
  client_key:
    description: The path of the key that goes with O(client_cert). The default is E(K8S_AUTH_KEY_FILE).
    type: path
    aliases: [key_file]
  ca_cert:
    description: The path of the CA certificate that signed the hub's. The default is E(K8S_AUTH_SSL_CA_CERT).
    type: path
    aliases: [ssl_ca_cert]
  validate_certs:
    description:
      - Whether to verify the hub's certificate.
      - The default is E(K8S_AUTH_VERIFY_SSL), then what the kubeconfig says, then V(true).
    type: bool
    aliases: [verify_ssl]
  proxy:
    description:
      - The URL of an C(http), C(https) or C(socks5) proxy through which to reach the hub.
      - The default is E(K8S_AUTH_PROXY), then what the kubeconfig says, then E(HTTPS_PROXY).
    type: str
  no_proxy:
    description:
      - Hosts and domains, separated by commas, that are reached without the proxy.
      - The default is E(K8S_AUTH_NO_PROXY).
    type: str
  proxy_headers:
    description:
      - Headers for an HTTP proxy.
      - The default is E(K8S_AUTH_PROXY_HEADERS_PROXY_BASIC_AUTH), E(K8S_AUTH_PROXY_HEADERS_BASIC_AUTH) and
        E(K8S_AUTH_PROXY_HEADERS_USER_AGENT).
    type: dict
    suboptions:
      proxy_basic_auth:
        description: C(user:password) for the header C(Proxy-Authorization).
        type: str
      basic_auth:
        description: C(user:password) for the header C(Authorization).
        type: str
      user_agent:
        description: The header C(User-Agent).
        type: str
  persist_config:
    description:
      - Whether to save the tokens that an C(auth-provider) has refreshed in the hub's kubeconfig, also in check mode.
      - The default is E(K8S_AUTH_PERSIST_CONFIG), then V(true) as in kubectl, since an issuer may accept a refresh
        token only once.
    type: bool
  impersonate_user:
    description: The user to act as on the hub. The default is E(K8S_AUTH_IMPERSONATE_USER).
    type: str
  impersonate_groups:
    description: The groups to act as on the hub. The default is E(K8S_AUTH_IMPERSONATE_GROUPS).
    type: list
    elements: str
"""

    _FOR_MODULES = r"""
attributes:
  action_group:
    description: Use C(group/flotilla.kube.hub) in C(module_defaults) to set the hub's connection once.
    support: full
    membership: [flotilla.kube.hub]
notes:
  - The connection options and C(K8S_AUTH_*) variables apply to the hub alone, never to a member.
  - Variables are read from the task's C(environment), then from the environment of C(ansible-playbook).
"""

    # The sanity test yamllint reads both parts, and crashes on their sum unless that is annotated.
    DOCUMENTATION: str = OPTIONS + _FOR_MODULES
