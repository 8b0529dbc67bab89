"""`periop token`: a named token for the server, so that its audit trail says who."""

from pathlib import Path

from periop.server.access import Tokens, private_folder


def token(name: str, *, folder: str | Path = "periop-server", revoke: bool = False) -> str | None:
    """Make or replace the name's token, which cannot be shown again; or revoke it."""
    tokens = Tokens(private_folder(folder))
    if revoke:
        tokens.revoke(name)
        return None
    return tokens.add(name)
