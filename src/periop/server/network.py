"""Where the server listens, and on what terms."""

import socket
import ssl
from collections.abc import Sequence
from ipaddress import ip_address, ip_network
from pathlib import Path

from periop.core.errors import InputError
from periop.server.feed.mllp import Network


def bind(host: str, port: int, option: str) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as error:
        raise InputError(
            f"Cannot listen on {host}, port {port}: {error}. Change {option}."
        ) from None
    # Connections inherit it. Without it a body waits 40 ms for its header's acknowledgment.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def is_loopback(listener: socket.socket) -> bool:
    return ip_address(listener.getsockname()[0]).is_loopback


def address(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def allowed_networks(entries: Sequence[str]) -> list[Network]:
    try:
        networks = [ip_network(entry, strict=False) for entry in entries]
    except ValueError as error:
        raise InputError(f"--mllp-allow: {error}. Write 10.1.2.3 or 10.1.2.0/24.") from None
    if any(network.prefixlen == 0 for network in networks):
        raise InputError("--mllp-allow: that would allow everyone. Name the senders' addresses.")
    return networks


def tls_context(
    certificate: Path | None, key: Path | None, client_authority: Path | None = None
) -> ssl.SSLContext:
    """With `client_authority`, only its certificates may connect."""
    if certificate is None:
        raise InputError("TLS needs the server's certificate: add --tls-cert.")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(certificate, key)
        if client_authority:
            context.load_verify_locations(client_authority)
            context.verify_mode = ssl.CERT_REQUIRED
    except OSError as error:
        given = ", ".join(str(path) for path in (certificate, key, client_authority) if path)
        raise InputError(f"TLS cannot be set up from {given}: {error}. Give PEM files.") from None
    return context
