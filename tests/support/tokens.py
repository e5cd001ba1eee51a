"""JWTs as a provider or a record system signs them."""

from joserfc import jws, jwt


def signed_token(claims, key, algorithm, **header):
    """A claim of None is left out."""
    present = {name: value for name, value in claims.items() if value is not None}
    registry = jws.JWSRegistry(algorithms=[algorithm], strict_check_header=False)
    return jwt.encode({"alg": algorithm} | header, present, key, registry=registry)
