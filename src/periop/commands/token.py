"""`periop token`: a named token for the server, so that its audit trail says who."""

from pathlib import Path

from periop.server.access import Tokens, private_folder


def token(name: str, *, folder: str | Path = "periop-server", revoke: bool = False) -> str | None:
    """Give a person or a system a token for the server, so that its audit trail says who asked.

    Args:
        name: Whose token it is. A new token replaces any earlier one of that name.
        folder: The server's folder, as given to `serve`.
        revoke: Whether to take the name's token away instead.

    Returns:
        The token, which cannot be shown again; or None if it was revoked.

    Example:
        >>> secret = periop.token("preop-clinic")
        >>> len(secret) > 30
        True
        >>> periop.token("preop-clinic", revoke=True)
    """
    tokens = Tokens(private_folder(folder))
    if revoke:
        tokens.revoke(name)
        return None
    return tokens.add(name)
