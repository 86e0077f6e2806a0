---
minor_changes:
  - >-
    hub - ``system_namespaces`` lets cluster-wide policies, ``workload`` and ``promote`` reach ``kube-system`` and other ``kube-*``
    namespaces. An offline ``plan`` has the same option.
  - >-
    workload, promote - a native hub takes kinds that only members serve, the ``default`` ServiceAccount, and templates that its
    own quotas, webhooks or ranges refuse. It wraps them in a ResourceTemplate.
  - The annotation ``flotilla.kube/hub-only`` keeps an object of a native hub from every policy.
breaking_changes:
  - >-
    workload - on a native hub, a template that would act on the hub is wrapped, and the next task moves one that is stored
    already. That includes webhook configurations, quotas and role bindings, which then no longer grant rights on the hub; see
    ``docs/wrapped.md``. Upgrade every reconciler first, and then run ``hub``, which installs the CRD for this.
bugfixes:
  - workload - a manifest's finalizers go to the members, as with kubectl, and no longer keep its template on the hub for good.
  - workload - a template named like one of the hub's built-in roles no longer overwrites or deletes that role.
