import asyncio
import gzip
import itertools
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import psutil
import pytest
from starlette.responses import RedirectResponse, Response, StreamingResponse

from sayso.toolbox.web import download, fetching

LOOPBACK = ["WebFetch(domain:127.0.0.1)"]  # lets the mocks stand in for public sites


@pytest.fixture
def site(site):
    site.pages["/"] = Response("Welcome")  # plain text starts no converter
    return site


@pytest.fixture
def fetch(server, site):
    def fetch(page, **arguments):
        site.pages["/page"] = page
        return server.call("WebFetch", {"url": f"{site.url}/page"} | arguments, allow=LOOPBACK)

    return fetch


def test_a_page_comes_as_markdown_with_whole_links_and_no_scripts(fetch, site):
    html = """<style>h1 {color: red}</style><script>track()</script><h1>Tea &amp; cake</h1>
        <ul><li>See <a href="/more">brew_time</a></li></ul><pre>x = 1</pre>"""
    assert fetch(html, prompt="ignored") == {
        "url": f"{site.url}/page",
        "content": f"# Tea & cake\n\n- See [brew_time]({site.url}/more)\n\n```\nx = 1\n```",
    }


def test_links_start_from_the_base_that_the_page_names(fetch, site):
    page = fetch('<head><base href="/v2/docs/"></head><a href="intro">Intro</a>')
    assert page["content"] == f"[Intro]({site.url}/v2/docs/intro)"


def test_half_a_page_or_binary_data_is_an_error(fetch):
    packed = gzip.compress(" ".join(map(str, range(9000))).encode())
    half = Response(packed[: len(packed) // 2], headers={"Content-Encoding": "gzip"})
    assert "ended in the middle" in fetch(half)["error"]
    for body in (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", b"%PDF-1.7\n", packed):
        assert "binary data" in fetch(Response(body))["error"]
    assert fetch(Response("café".encode("utf-16")))["content"] == "café"


def test_text_comes_through_however_it_is_encoded(fetch):
    for body, headers in [
        ("café".encode(), {"Content-Type": "application/json"}),
        (b"\xef\xbb\xbfcaf\xc3\xa9", {"Content-Type": "text/plain"}),
        (b"caf\xe9", {"Content-Type": "Text/Plain; charset=ISO-8859-1"}),
        (b'<meta charset="latin1">caf\xe9', {"Content-Type": "text/html"}),
        ("café".encode(), {"Content-Type": "text/plain; charset=nonsense"}),
        (gzip.compress("café".encode()), {"Content-Encoding": "gzip"}),
        (("<div>" * 2000 + "café").encode(), {"Content-Type": "text/html"}),
    ]:
        assert fetch(Response(body, headers=headers))["content"] == "café", headers


def test_broken_markup_is_still_read(fetch):
    assert fetch("<ul><li>one<li>two</ul><![bad[ x ]]>")["content"] == "- one\n- two"


def test_a_page_that_takes_too_long_to_convert_is_given_up(fetch, monkeypatch):
    monkeypatch.setattr(fetching, "CONVERSION_SECONDS", 0.2)
    assert "too intricate" in fetch("<ol>" + "<li>a" * 100_000)["error"]
    assert not [p for p in psutil.Process().children() if fetching.CONVERTER[-1] in p.cmdline()]


def test_a_long_page_comes_in_parts(fetch):
    page = Response(text := "".join(f"line {number}\n" for number in range(3000)))
    first = fetch(page)
    second = fetch(page, offset=first["next_offset"])
    assert first["content"] + second["content"] == text
    assert "next_offset" not in second


def test_an_endless_or_highly_packed_page_is_cut_and_says_so(fetch):
    endless = StreamingResponse(itertools.repeat(b"a" * 100_000))
    packed = Response(gzip.compress(b"a" * (20 << 20), 1), headers={"Content-Encoding": "gzip"})
    for page in (endless, packed):
        result = fetch(page, offset=download.MAX_BYTES - 3)
        assert (result["content"], "first 2 MiB" in result["note"]) == ("aaa", True)


def test_a_cut_in_the_middle_of_a_letter_spoils_no_other(fetch):
    page = Response("a" + "é" * download.MAX_BYTES, media_type="text/plain")
    assert fetch(page)["content"].startswith("aéé")


def test_a_page_that_drips_is_given_up(fetch, monkeypatch):
    async def drip():
        while True:
            yield await asyncio.sleep(0.02, b"a")

    monkeypatch.setattr(download, "TIMEOUT_SECONDS", 0.2)
    assert "took over 0.2 s" in fetch(StreamingResponse(drip()))["error"]


def test_what_cannot_be_fetched_is_an_error_that_says_why(fetch):
    for page, cause in [
        (Response("gone", 410), "410 Gone"),
        (Response(b"\x89PNG", media_type="image/png"), "is image/png"),
        (Response("plain", headers={"Content-Encoding": "gzip"}), "Could not fetch"),
        (RedirectResponse("/page"), "redirects over 10 times"),
        (RedirectResponse("file:///etc/hostname"), "http or https"),
        (RedirectResponse("http://[::1"), "Could not fetch"),
    ]:
        assert cause in fetch(page)["error"]


def test_a_domain_is_asked_about_before_anything_is_sent(server, site):
    arguments = {"url": site.named("docs.test")}
    asked = server.post("WebFetch", arguments, mode="auto", allow=LOOPBACK)
    assert (asked.status_code, asked.json()["always"]) == (428, ["WebFetch(domain:docs.test)"])
    assert site.requests == []
    assert "Welcome" in server.approved("WebFetch", arguments, allow=LOOPBACK)["content"]
    assert site.requests[0].headers["Host"].startswith("docs.test:")


def test_every_redirect_is_judged_again(server, site):
    elsewhere = site.named("other.test")
    site.pages |= {"/a": RedirectResponse("b"), "/b": RedirectResponse(elsewhere)}
    arguments, other = {"url": site.named("docs.test", "/a")}, ["WebFetch(domain:other.test)"]

    stopped = server.approved("WebFetch", arguments, allow=LOOPBACK)
    assert "other.test is not approved" in stopped["error"]
    assert stopped["redirect_url"] == elsewhere
    denied = server.call("WebFetch", arguments, mode="full", allow=LOOPBACK, deny=other)
    assert "other.test is denied" in denied["error"]
    assert site.paths_seen == ["/a", "/b"] * 2

    assert server.approved("WebFetch", arguments, allow=LOOPBACK + other)["url"] == elsewhere


def test_a_private_address_needs_a_rule_that_spells_it_out(server, site, dns):
    dns["2130706433"] = dns["127.0.0.1"]
    broad = ["WebFetch", "WebFetch(domain:127.*)", "WebFetch(domain:docs.test)"]
    for host in ("127.0.0.1", "2130706433", "docs.test"):
        result = server.call("WebFetch", {"url": site.named(host)}, mode="full", allow=broad)
        assert "WebFetch(domain:127.0.0.1)" in result["error"]
    local = {"url": site.named("localhost")}
    assert "WebFetch(domain:localhost)" in server.approved("WebFetch", local)["error"]
    assert site.requests == []
    assert "content" in server.call("WebFetch", local, allow=["WebFetch(domain:localhost)"])


def test_a_redirect_to_a_private_address_is_not_followed(server, site):
    site.pages["/out"] = RedirectResponse(site.named("docs.test"))
    arguments = {"url": site.named("localhost", "/out")}
    result = server.call("WebFetch", arguments, mode="full", allow=["WebFetch(domain:localhost)"])
    assert "private address" in result["error"]
    assert site.paths_seen == ["/out"]


def test_the_address_that_was_checked_is_the_one_that_is_used(server, site, dns):
    answers = iter([["127.0.0.1"]])
    dns["docs.test"] = lambda: next(answers, [])  # a second look-up would find nothing
    result = server.call("WebFetch", {"url": site.named("docs.test")}, mode="full", allow=LOOPBACK)
    assert "Welcome" in result["content"]


@pytest.mark.needs("openssl")
def test_a_certificate_is_checked_against_the_name(server, tmp_path, monkeypatch):
    class Hello(BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Length: 5\r\n\r\nhello")

    make = "openssl req -x509 -newkey ed25519 -nodes -keyout key -out cert -subj /CN=docs.test"
    names = ["-addext", "subjectAltName=DNS:docs.test"]
    subprocess.run(make.split() + names, cwd=tmp_path, check=True, capture_output=True)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert"))
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    with HTTPServer(("127.0.0.1", 0), Hello) as secure:
        secure.socket = tls.wrap_socket(secure.socket, server_side=True)

        def fetch_as(host):
            threading.Thread(target=secure.handle_request, daemon=True).start()
            arguments = {"url": f"https://{host}:{secure.server_port}/"}
            return server.call("WebFetch", arguments, mode="full", allow=LOOPBACK)

        assert fetch_as("docs.test")["content"] == "hello"
        assert "CERTIFICATE_VERIFY_FAILED" in fetch_as("other.test")["error"]
