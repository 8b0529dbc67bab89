"""HL7's minimal lower layer protocol, with limits on who may send and how much."""

import asyncio
import logging
import re
import socket
import ssl
from collections.abc import AsyncIterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from ipaddress import IPv4Network, IPv6Network, ip_address

from hl7.client import CR, EB, SB

from periop.server.feed.receiver import Receiver

LARGEST_MESSAGE = 1 << 20
MOST_CONNECTIONS = 100

# A web page can make a browser post to a local port, with a framed message as the body.
_HTTP = re.compile(rb"[A-Z]+ /")

Network = IPv4Network | IPv6Network


@asynccontextmanager
async def listening(
    receiver: Receiver,
    listener: socket.socket,
    tls: ssl.SSLContext | None,
    allowed: Sequence[Network],
) -> AsyncIterator[None]:
    """Answer messages in order on each connection. With no `allowed`, any address may connect."""
    conversations: set[asyncio.Task[None]] = set()

    async def converse(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            with suppress(asyncio.IncompleteReadError, OSError):
                while block := await _next_block(reader):
                    answer = await asyncio.wrap_future(storing.submit(receiver.receive, *block))
                    writer.write(SB + answer + EB + CR)
                    await writer.drain()
        finally:
            writer.close()

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        peer = ip_address(writer.get_extra_info("peername")[0])
        stranger = allowed and not any(peer in network for network in allowed)
        if stranger or len(conversations) >= MOST_CONNECTIONS:
            reason = "it is not in --mllp-allow" if stranger else "there are too many"
            logging.getLogger("periop").warning(
                "Closed an MLLP connection from %s: %s", peer, reason
            )
            writer.close()
            return
        writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        conversations.add(task := asyncio.create_task(converse(reader, writer)))
        task.add_done_callback(conversations.discard)

    with ThreadPoolExecutor(1, "mllp") as storing:
        server = await asyncio.start_server(accept, sock=listener, ssl=tls, limit=LARGEST_MESSAGE)
        try:
            yield
        finally:
            # A message that is stored but not answered is sent again, and is then a duplicate.
            server.close()
            for task in conversations:
                task.cancel()
            await asyncio.gather(*conversations, return_exceptions=True)


async def _next_block(reader: asyncio.StreamReader) -> tuple[bytes, str | None] | None:
    """A message and what is wrong with its framing; None if the peer does not speak MLLP."""
    block, problem = b"", None
    while True:
        try:
            last = await reader.readuntil(EB)
            break
        except asyncio.LimitOverrunError as overrun:
            skipped = await reader.readexactly(overrun.consumed)
            block = block or skipped[:4096]
            problem = f"the message is over {LARGEST_MESSAGE:,} bytes"
    block = (block or last[:-1]).lstrip(b"\r\n\0 ")
    if _HTTP.match(block):
        return None
    if not block.startswith(SB):
        problem = "the MLLP start byte, 0x0B, is missing"
    elif SB in block[1:]:
        problem = "there are two MLLP start bytes: the end of a message is missing"
    return block.removeprefix(SB), problem
