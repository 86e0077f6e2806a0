"""Shrinks the buffer that asyncio gives each TLS connection, of which a hundred members take up to two thousand."""

from asyncio.sslproto import SSLProtocol

# Four records of the greatest size. The default is 256 KiB, all of it resident.
_BYTES = 64 * 1024


def shrink_tls_buffers() -> None:
    """asyncio has no setting for it. Where this attribute is no longer read, only the memory is lost."""
    SSLProtocol.max_size = _BYTES
