---
breaking_changes:
  - Install ``requirements.txt`` again, or rebuild your execution environment. It now has ``kubernetes`` and ``python-socks``.
  - >-
    Members whose credentials are on the hub are now reached through ``HTTPS_PROXY``, like every other server. If a reconciler
    has that variable, list the members that it reaches directly in ``NO_PROXY``.
minor_changes:
  - >-
    The tokens of the auth providers ``oidc`` and ``gcp`` are refreshed, and saved in the kubeconfig. The new option
    ``persist_config`` can turn the saving off for the hub.
  - The variables ``K8S_AUTH_PROXY_HEADERS_*`` are read, and a proxy may be ``socks5``. A connection error names the proxy.
  - Members' warnings about a write, such as those of Pod Security, are shown in the task's output or the service's log.
  - Tasks and the service raise their limit on open files.
bugfixes:
  - A slow credential plugin gets its full 60 seconds, and no longer makes its server seem unreachable.
  - DNS lookups that hang no longer make other members unreachable.
  - A 5xx with ``Retry-After``, as from an API server that is stopping, is retried.
