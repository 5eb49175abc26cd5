"""The lean transport to sayso's own server, against real sockets."""

import asyncio
from contextlib import asynccontextmanager, suppress

import httpx
import pytest

from sayso.client.loopback import LoopbackTransport

WHOLE = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nhi"
BEGUN = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n"


@asynccontextmanager
async def answering(answer, hangs_up=False):
    """A client, and for each connection that it has made, an event for its end."""
    ended = []

    async def serve(reader, writer):
        ended.append(end := asyncio.Event())
        with suppress(EOFError, OSError):
            while await reader.readuntil(b"\r\n\r\n"):
                for byte in answer:  # however the bytes are split
                    writer.write(bytes([byte]))
                    await asyncio.sleep(0)
                if hangs_up:
                    break
        writer.close()
        end.set()

    server = await asyncio.start_server(serve, "127.0.0.1", 0)
    url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
    async with httpx.AsyncClient(transport=LoopbackTransport(), base_url=url) as client:
        yield client, ended
    server.close()


async def test_a_connection_is_used_again_and_requests_side_by_side_get_their_own():
    async with answering(WHOLE) as (client, ended):
        assert [(await client.get("/")).text for _ in range(3)] == ["hi"] * 3 and len(ended) == 1
        answers = await asyncio.gather(*(client.get("/") for _ in range(3)))
        assert [answer.text for answer in answers] == ["hi"] * 3 and len(ended) == 3


async def test_a_connection_that_the_server_has_closed_is_not_used_again():
    async with answering(WHOLE, hangs_up=True) as (client, ended):
        await client.get("/")
        await ended[0].wait()
        await asyncio.sleep(0.01)
        assert (await client.get("/")).text == "hi"


async def test_output_comes_before_its_end_and_leaving_closes_the_connection():
    async with answering(BEGUN) as (client, ended):
        async with client.stream("GET", "/") as response:
            assert b"hi".startswith(await anext(response.aiter_raw()))
        await asyncio.wait_for(ended[0].wait(), 5)


@pytest.mark.parametrize("answer", [b"", WHOLE[:-1], BEGUN, b"no HTTP at all"])
async def test_an_answer_that_is_cut_short_is_never_taken_for_whole(answer):
    async with answering(answer, hangs_up=True) as (client, _):
        with pytest.raises(httpx.ReadError):
            await client.get("/")


async def test_silence_times_out_and_a_header_stays_one_line():
    async with answering(b"") as (client, _):
        with pytest.raises(httpx.ReadTimeout):
            await client.get("/", timeout=0.01)
        with pytest.raises(httpx.LocalProtocolError):
            await client.get("/", headers={"Sayso-Turn": "a\r\nSayso-Mode: full"})
