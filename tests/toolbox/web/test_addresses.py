"""The guard as pure functions. No address here is ever contacted."""

from contextlib import suppress
from ipaddress import IPv6Address

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sayso.toolbox.web.addresses import host_and_port, is_public, with_scheme
from sayso.workspace.call import ToolError

PRIVATE = """
    127.0.0.1 127.8.9.10 0.0.0.0 10.1.2.3 172.16.0.1 172.31.255.255 192.168.1.1 100.64.0.1
    169.254.169.254 100.100.100.200 192.0.0.192 168.63.129.16 198.18.0.1 224.0.0.1 255.255.255.255
    :: ::1 fe80::1 fe80::1%eth0 fd00:ec2::254 fec0::1 ff0e::1 ::ffff:10.0.0.1 ::127.0.0.1
    64:ff9b::169.254.169.254 64:ff9b:1::1 2002:7f00:1:: 2001:0:4136:e378::1
"""
PUBLIC = "93.184.215.14 172.32.0.1 2606:4700::1111 ::ffff:93.184.215.14 64:ff9b::93.184.215.14"


def test_private_link_local_and_special_addresses_are_not_public():
    assert [address for address in PRIVATE.split() if is_public(address)] == []


def test_ordinary_addresses_are_public():
    assert [address for address in PUBLIC.split() if not is_public(address)] == []


@given(st.ip_addresses(v=4))
def test_wrapping_an_address_in_ipv6_does_not_change_the_answer(address):
    wrapped = [f"::ffff:{address}", f"64:ff9b::{address}"]
    wrapped.append(str(IPv6Address(b"\x20\x02" + address.packed + bytes(10))))
    assert {is_public(text) for text in wrapped} == {is_public(str(address))}


@pytest.mark.parametrize(
    ("written", "site"),
    [
        (" HTTPS://Docs.Test./a?b#c\n", ("docs.test", 443)),
        ("docs.test/a", ("docs.test", 443)),
        ("localhost:3000", ("localhost", 3000)),
        ("localhost", ("localhost", 80)),
        ("http://[::1]:81", ("::1", 81)),
        ("http://bücher.test", ("xn--bcher-kva.test", 80)),
    ],
)
def test_an_address_is_read_as_people_write_it(written, site):
    assert host_and_port(with_scheme(written)) == site


@pytest.mark.parametrize(
    "url",
    [
        "file:///etc/hostname",
        "view-source:http://docs.test",
        "javascript:alert(1)",
        "/notes.txt",
        "http://docs.test@other.test",
        "http://other.test\\@docs.test",
        "http://docs%2etest",
        "http://docs.test:99999",
        "http://[::1",
        "",
    ],
)
def test_other_schemes_and_unclear_hosts_are_refused(url):
    with pytest.raises(ToolError, match="http or https"):
        host_and_port(with_scheme(url))


@given(st.lists(st.sampled_from([*"@:/\\#?.[]% ", "a", "b.test", "80"]), max_size=8).map("".join))
def test_the_host_that_is_judged_is_the_one_that_another_parser_finds(rest):
    with suppress(ToolError, httpx.InvalidURL):
        host, _ = host_and_port(f"http://{rest}")
        assert host == httpx.URL(f"http://{rest}").host.rstrip(".")
