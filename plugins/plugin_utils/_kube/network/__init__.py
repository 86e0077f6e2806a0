"""The way to a server: name lookup and proxies."""
