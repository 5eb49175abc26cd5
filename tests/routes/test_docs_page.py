"""/docs in a real Chromium."""

import json
import re
import shutil
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from sayso.toolbox.web.chromium import FLAGS
from sayso.tools import TOOL_REGISTRY
from support.serving import TOKEN


@pytest.fixture
def page(offline_server):
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
        page = chromium.new_page()
        requested = []
        page.on("request", lambda request: requested.append(urlsplit(request.url).hostname))
        page.goto(f"{offline_server.url}/docs")
        yield page
    assert set(requested) - {None} == {"127.0.0.1"}


def press(button):
    button.dispatch_event("click")  # a real click waits for the page's animations


def execute(page, entry):
    with page.expect_response(lambda response: response.request.method == "POST") as answer:
        press(entry.locator("button.execute"))
    return answer.value


@pytest.mark.slow
@pytest.mark.needs("chromium")
def test_a_long_number_keeps_its_digits_and_the_page_fits_a_phone(page):
    page.set_viewport_size({"width": 320, "height": 640})
    entry = page.locator("#operations-tools-ltr_evaluate")
    press(entry.locator(".opblock-summary-control"))
    expect(entry.locator("textarea")).to_have_value(re.compile("{"), timeout=30_000)
    entry.locator("textarea").fill('{"expr": "9007199254740993 + 0"}')
    execute(page, entry)
    expect(entry.locator(".live-responses-table")).to_contain_text('"value":9007199254740993')
    assert page.evaluate("document.documentElement.scrollWidth") == 320


@pytest.mark.needs("chromium")
@pytest.mark.slow
def test_every_example_runs_from_the_page_in_an_empty_workspace(page):
    press(page.locator("button.authorize"))
    page.locator(".modal-ux input").fill(TOKEN)
    press(page.locator(".modal-ux button.authorize"))
    press(page.locator(".modal-ux button.btn-done"))

    results = {}
    for name in TOOL_REGISTRY:
        entry = page.locator(f"#operations-tools-{name}")
        press(entry.locator(".opblock-summary-control"))
        expect(entry.locator("textarea")).to_have_value(re.compile("{"), timeout=30_000)
        if name == "Edit":
            entry.locator("[data-param-name=Sayso-Mode] select").select_option("auto")
        response = execute(page, entry)
        if name in ("Write", "Edit", "WebFetch"):
            assert response.status == (200 if name == "Edit" else 428)
        if name == "WebFetch":
            continue  # its example is on the internet, so it gets no yes here
        if response.status == 428:
            entry.locator("[data-param-name=Sayso-Ticket] input").fill(response.json()["ticket"])
            page.wait_for_timeout(400)  # the page takes a field's value after 350 ms
            response = execute(page, entry)
        assert response.status == 200, (name, response.text())
        results[name] = response.json()["result"]
        if name == "get_nanotime":
            entry.get_by_text(str(results[name]["nanotime"]), exact=True).wait_for()
        if name == "day_of_week_from_nanotime":
            assert int(json.loads(response.request.post_data)["nanotime"]) == 1234567890123456789
        press(entry.locator(".opblock-summary-control"))

    failed = {name: result for name, result in results.items() if "error" in result}
    assert set(failed) <= {"Read"}, failed  # which comes first, and has nothing to read yet
    assert results["day_of_week_from_nanotime"] == {"day_of_week": "Friday"}
