"""The certificate authorities that every https request of workup trusts."""

import ssl
from contextlib import suppress
from functools import cache

import httpx


@cache
def trusted_authorities() -> ssl.SSLContext:
    """The system's store, which holds a hospital's own authority, besides httpx's default.

    That default is the public authorities, or else the file that `SSL_CERT_FILE` names.
    It is cached, since loading certificates takes longer than a whole request.
    """
    context = httpx.create_ssl_context()
    system = ssl.get_default_verify_paths()
    # Not `load_default_certs`, with which `SSL_CERT_FILE` would hide the system's bundle.
    with suppress(FileNotFoundError):
        context.load_verify_locations(cafile=system.openssl_cafile)
    context.load_verify_locations(capath=system.openssl_capath)
    return context
