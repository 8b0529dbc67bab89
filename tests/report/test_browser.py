import pytest


@pytest.mark.parametrize("name", ["report.html", "private/waterfalls.html"])
def test_a_page_opens_alone_and_fits_a_phone(browser, folder, name):
    page = browser.new_page(viewport={"width": 360, "height": 740}, offline=True)
    problems, requests = [], []
    page.on("console", lambda message: problems.append(message.text))
    page.on("pageerror", lambda error: problems.append(error.message))
    page.on("request", lambda request: requests.append(request.url))
    page.goto((folder / name).as_uri())

    assert problems == []
    assert [url for url in requests if not url.startswith("data:")] == [page.url]
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert page.evaluate("[...document.links].every(link => document.querySelector(link.hash))")
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_print_shows_folded_tables(browser, folder):
    page = browser.new_page(offline=True)
    page.goto((folder / "report.html").as_uri())
    visible = "document.querySelector('details table').checkVisibility()"
    assert not page.evaluate(visible)
    page.emulate_media(media="print")
    assert page.evaluate(visible)
