import base64
import sys
from functools import partial

import psutil
import pytest
from starlette.responses import RedirectResponse

from sayso.toolbox.web import chromium as browser
from support.serving import tool_server
from support.sites import mock_site

pytestmark = [pytest.mark.needs("chromium"), pytest.mark.slow]

FORM = """<title>Order</title>
<form onsubmit="out.textContent = who.value + ' wants ' + drink.value; return false">
  <input id=who aria-label=Name> <select id=drink><option>Tea<option>Cocoa</select>
</form>
<button onclick="missing()">Break</button> <a href=/ target=_blank>Home</a> <p id=out></p>
"""


@pytest.fixture(scope="module")
def shared_server(tmp_path_factory):
    """One server for the module, since each would start a Chromium."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SAYSO_HOME", str(tmp_path_factory.mktemp("home")))
        with tool_server(tmp_path_factory.mktemp("project"), wait=True) as server:
            yield server


@pytest.fixture
def use(shared_server, request):
    """Calls a tool in this test's own conversation, and gives it a yes if it asks."""

    def use(tool, *, conversation=request.node.name, deny=(), allow=(), mode="ask", **arguments):
        post = partial(shared_server.post, tool, arguments, conversation=conversation, mode=mode)
        response = post(allow=allow, deny=deny)
        if response.status_code == 428:
            headers = {"Sayso-Ticket": response.json()["ticket"]}
            response = post(allow=allow, deny=deny, headers=headers)
        return response.json()["result"]

    return use


def test_a_form_can_be_filled_in_and_its_faults_are_seen(use, site):
    site.pages["/form"] = FORM
    opened = use("open_page", url=f"{site.url}/form")
    assert (opened["title"], opened["status"], opened["console_errors"]) == ("Order", 200, [])
    assert '- textbox "Name"' in opened["outline"]
    assert "not_reached" not in opened

    use("type", selector="#drink", text="Cocoa")
    use("type", selector='role=textbox[name="Name"]', text="Zoë\n")
    use("click", selector="text=Break")
    seen = use("inspect_dom", selector="#out")
    assert seen["outline"] == "- paragraph: Zoë wants Cocoa"
    assert seen["console_errors"] == ["Uncaught: missing is not defined"]

    image = use("screenshot")["image"]
    assert image["media_type"] == "image/png"
    assert base64.b64decode(image["data"]).startswith(b"\x89PNG")
    assert use("click", selector="text=Home")["title"] == "Home"


def test_looking_runs_while_opening_and_acting_ask(shared_server):
    assert "Call open_page first" in shared_server.call("screenshot", mode="plan")["error"]
    assert "Call open_page first" in shared_server.call("inspect_dom", mode="plan")["error"]
    opening = shared_server.post("open_page", {"url": "http://docs.test/"}, mode="auto")
    assert (opening.status_code, opening.json()["risk"]) == (428, "network")
    for tool, arguments in {"click": {}, "type": {"text": "a"}}.items():
        acting = partial(shared_server.post, tool, arguments | {"selector": "a"})
        assert (acting().json()["risk"], acting(mode="plan").status_code) == ("execute", 403)


def test_no_file_is_reached_by_address_link_or_frame(use, site, tmp_path):
    (secret := tmp_path / ".env").write_text("T=plum7")
    for url in (secret.as_uri(), f"view-source:{secret.as_uri()}", " FILE:///", "chrome://version"):
        assert "http or https" in use("open_page", url=url, mode="full")["error"]
    site.pages["/sly"] = f"<iframe src={secret.as_uri()}></iframe><a href={secret.as_uri()}>go</a>"
    use("open_page", url=f"{site.url}/sly")
    use("click", selector="a")
    seen = use("inspect_dom")
    assert seen["url"] == f"{site.url}/sly"
    assert "plum7" not in str(seen)
    assert "Not allowed to load local resource" in seen["console_errors"][0]


def test_a_page_reaches_no_host_that_was_not_approved(use, site):
    loopback = ["WebFetch(domain:127.0.0.1)"]  # lets the mocks stand in for public sites
    with mock_site({"/": "<title>Other</title>"}) as other:
        target = other.named("other.test")
        socket = target.replace("http", "ws")
        site.pages["/away"] = RedirectResponse(target)
        site.pages["/leaky"] = (
            f"<img src={target}><a href={target}>go</a><script>new WebSocket('{socket}')</script>"
        )
        visit = partial(use, "open_page", allow=loopback)
        assert "other.test is not approved" in visit(url=f"{site.url}/away")["error"]
        assert "other.test" in str(visit(url=f"{site.url}/leaky")["not_reached"])
        assert "not approved" in str(use("click", selector="a", allow=loopback)["not_reached"])
        assert other.requests == []

        assert visit(url=target)["title"] == "Other"
        assert visit(url=f"{site.url}/away")["title"] == "Other"
        denied = visit(url=f"{site.url}/away", deny=["WebFetch(domain:other.test)"])
        assert "other.test is denied" in denied["error"]


def test_even_in_full_mode_a_page_reaches_no_private_address_but_its_own(use, site):
    with mock_site() as neighbour:
        site.pages["/probe"] = f"<img src={neighbour.url}>"
        probing = use("open_page", url=f"{site.url}/probe", mode="full")
        assert "private address" in str(probing["not_reached"])
        disguised = use("open_page", url=neighbour.named("docs.test"), mode="full")
        assert "private address" in disguised["error"]
        assert neighbour.requests == []


def test_conversations_share_no_page_and_no_cookie(use, site):
    site.pages["/in"] = "<script>document.title = document.cookie; document.cookie = 'a=1'</script>"
    visit = partial(use, "open_page", url=f"{site.url}/in")
    assert [visit(conversation=name)["title"] for name in ("one", "two", "one")] == ["", "", "a=1"]


def test_a_stuck_page_is_reported_and_can_be_left(use, site, monkeypatch):
    site.pages["/stuck"] = "<button onclick='for (;;);'>Spin</button>"
    use("open_page", url=f"{site.url}/stuck")
    assert "while parsing css selector" in use("click", selector="a[")["error"]
    with monkeypatch.context() as patch:
        patch.setattr(browser, "CALL_SECONDS", 0.5)
        assert "does not respond" in use("click", selector="button")["error"]
    assert use("open_page", url=site.url)["title"] == "Home"


def test_a_missing_chromium_is_named(server, monkeypatch):
    monkeypatch.setattr(browser, "CHROMIUM", ())
    assert "need Chromium" in server.call("screenshot")["error"]


@pytest.mark.needs("bwrap")
def test_a_page_served_from_the_sandbox_is_tried_and_fixed(use):
    page = "<button onclick=\"this.textContent = donne\">Go</button><script>done = 'Done'</script>"
    use("Write", file_path="index.html", content=page)
    command = f"{sys.executable} -m http.server --bind 127.0.0.1 0"
    job = use("Bash", command=command, run_in_background=True)
    while not (ports := use("Jobs", id=job["id"], wait=0.05).get("ports")):
        assert use("Jobs", id=job["id"]).get("running")
    [url] = ports.values()

    use("open_page", url=url)
    assert use("click", selector="button")["console_errors"] == ["Uncaught: donne is not defined"]
    use("Edit", file_path="index.html", old_string="donne", new_string="done")
    use("open_page", url=url)
    assert use("click", selector="button")["console_errors"] == []
    assert 'button "Done"' in use("inspect_dom")["outline"]


def test_a_chromium_that_died_is_started_again_and_ends_with_its_server(workspace, site):
    def started_here():
        drivers = set(psutil.Process().children()) - earlier
        return [chromium for driver in drivers for chromium in driver.children()]

    earlier = set(psutil.Process().children())
    with tool_server(workspace, wait=True) as server:
        server.approved("open_page", {"url": site.url})
        [first] = started_here()
        first.kill()
        while "Call open_page first" not in server.call("inspect_dom").get("error", ""):
            pass
        assert server.approved("open_page", {"url": site.url})["title"] == "Home"
        [second] = started_here()
    assert psutil.wait_procs([second], timeout=10)[1] == []


@pytest.mark.needs("bwrap")
def test_in_auto_the_agents_own_dev_server_is_used_unasked_and_no_other(shared_server, site):
    call = partial(shared_server.call, conversation="own server")
    post = partial(shared_server.post, conversation="own server", mode="auto")
    (shared_server.settings.workspace / "index.html").write_text(FORM)
    serve = f"{sys.executable} -m http.server 0 -b 127.0.0.1"
    job = call("Bash", {"command": serve, "run_in_background": True})
    for _ in range(100):
        if ports := call("Jobs", {"id": job["id"], "wait": 0.1}).get("ports"):
            break

    assert call("open_page", {"url": next(iter(ports.values()))})["title"] == "Order"
    assert call("click", {"selector": "text=Break"})["console_errors"]
    shared_server.approved("open_page", {"url": site.url}, conversation="own server", mode="auto")
    assert post("click", {"selector": "h1"}).status_code == 428
