---
minor_changes:
  - reconcile - where the limit on open files is too low for 16 requests to each member, each gets fewer.
  - reconcile - in a fleet of more than 16 members, probes are spread over the probe interval.
  - All modules start about a second sooner, since the collection's bytecode is now kept between playbooks.
  - reconcile - a run over a large hub takes in each page of a list while the server prepares the next.
  - reconcile - an edit of a Work resets its ``managedFields``, so that the hub has less to do for each later write.
bugfixes:
  - reconcile - the service no longer keeps the names of workloads and namespaces that have gone.
  - >-
    A ``Retain`` script that keeps a member's annotations no longer keeps the old generation of the template with them, which
    left the copy's status outdated for good.
