"""What a `workload` task with a name adds: the Application, the claims on its objects, and their removal."""
