"""Who may use the server: named tokens, kept as hashes, and the pages' sign-ins."""

import hashlib
import re
import secrets
import time
from pathlib import Path

from periop.core.errors import InputError, suggestion
from periop.core.output_files import whole_file

TOKEN_VARIABLE = "PERIOP_TOKEN"
TOKENS_FILE = "tokens.txt"
SESSION_SECONDS = 12 * 3600

_MOST_SESSIONS = 10_000


def private_folder(path: str | Path) -> Path:
    """The server's folder: its owner's alone, and ignored by git."""
    folder = Path(path).expanduser()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not any(folder.iterdir()):
        folder.chmod(0o700)
        (folder / ".gitignore").write_text("*\n")
    return folder


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


class Tokens:
    """Changes to the file count at once, for sign-ins too."""

    def __init__(self, folder: Path, from_environment: str | None = None) -> None:
        self._file = folder / TOKENS_FILE
        self._fixed = {_digest(from_environment): TOKEN_VARIABLE} if from_environment else {}
        self._sessions: dict[str, tuple[str, float]] = {}

    def _saved(self) -> dict[str, str]:
        lines = self._file.read_text("utf-8").splitlines() if self._file.exists() else []
        return {digest: name for digest, _, name in (line.partition(" ") for line in lines) if name}

    def names(self) -> list[str]:
        return [*self._fixed.values(), *self._saved().values()]

    def _save(self, without: str, added: dict[str, str]) -> None:
        with whole_file(self._file, overwrite=True) as draft:
            kept = {digest: name for digest, name in self._saved().items() if name != without}
            draft.touch(mode=0o600)
            draft.write_text(
                "".join(f"{d} {name}\n" for d, name in (kept | added).items()), "utf-8"
            )

    def add(self, name: str) -> str:
        """A new token, which replaces any that the name had."""
        if not re.fullmatch(r"\w[\w .@'-]{0,63}", name):
            raise InputError("A token's name is up to 64 letters, digits, spaces and . @ ' - _")
        token = secrets.token_urlsafe(32)
        self._save(name, {_digest(token): name})
        return token

    def revoke(self, name: str) -> None:
        if name not in self.names():
            raise InputError(f"No token is named '{name}'. {suggestion(name, self.names())}")
        self._save(name, {})

    def _holder(self, digest: str) -> str | None:
        return self._fixed.get(digest) or self._saved().get(digest)

    def holder(self, token: str) -> str | None:
        return self._holder(_digest(token))

    def sign_in(self, token: str) -> str:
        """A session's key, so that the browser never keeps the token itself."""
        if len(self._sessions) >= _MOST_SESSIONS:
            del self._sessions[next(iter(self._sessions))]
        key = secrets.token_urlsafe(32)
        self._sessions[_digest(key)] = _digest(token), time.time() + SESSION_SECONDS
        return key

    def sign_out(self, key: str) -> None:
        self._sessions.pop(_digest(key), None)

    def signed_in(self, key: str) -> str | None:
        digest, expires = self._sessions.get(_digest(key), ("", 0))
        return self._holder(digest) if time.time() < expires else None
