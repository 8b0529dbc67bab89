import os
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from playwright.sync_api import sync_playwright

settings.register_profile(
    "quick", max_examples=40, derandomize=True, deadline=None, database=None,
    suppress_health_check=list(HealthCheck),
)  # fmt: skip
settings.load_profile("quick")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI") == "true":
        report.outcome, report.longrepr = "failed", f"CI may not skip: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def real_data():
    if "PERIOP_DATA" not in os.environ:
        pytest.skip("set PERIOP_DATA to the folder of open data sets")
    return Path(os.environ["PERIOP_DATA"]).resolve()


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("install Chromium to check pages in a browser")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)
