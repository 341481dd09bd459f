"""The page on a dump, in a real browser."""

from contextlib import closing

from playwright.sync_api import expect

from tests.cli.test_files import DUMPS
from tests.support.browser import chromium, start_dashboard
from tests.support.installation import Installation


def test_reservations_moves_and_numa_nodes_are_shown(scratch):
    with closing(Installation(scratch, scratch / "none", "unix:///absent")) as bayplan, chromium() as browser:
        _, url = start_dashboard(bayplan, f"--from={DUMPS[0]}")
        page = browser.new_page()
        page.goto(url)
        expect(page.locator("#reservations")).to_contain_text("repack1 New", timeout=30_000)
        page.get_by_role("link", name="default/launch").click()
        expect(page.locator("#answer")).to_contain_text("It holds 2 on a.", timeout=30_000)
        page.goto(f"{url}#node=a")
        expect(page.locator("#answer")).to_contain_text("default/dbexclusive", timeout=30_000)
