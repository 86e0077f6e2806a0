"""Resource interpreters, built in or in Lua: they read a kind's replicas, dependencies, status and health."""
