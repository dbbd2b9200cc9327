"""The report in headless Chromium, used as a reader would use it."""

import os
import shutil
from contextlib import contextmanager
from dataclasses import replace

import pytest
from playwright.sync_api import expect, sync_playwright

from topyro.report import content, write_report

MARKUP = "</script><img src=x onerror=window.ran=1><b>"
LINK = "<a href=x>w</a>"


@pytest.fixture(scope="module")
def opened(tmp_path_factory):
    """Opens the report of a fit, and checks afterwards for requests and errors."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("Chromium is not on PATH")

    @contextmanager
    def open_report(fitted):
        path = tmp_path_factory.mktemp("report") / "report.html"
        write_report(fitted, path)
        page = browser.new_page(viewport={"width": 1440, "height": 900}, offline=True)
        requests, errors = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", errors.append)
        page.on("console", lambda line: line.type == "error" and errors.append(line.text))
        page.goto(path.as_uri())
        page.wait_for_selector("body[data-ready]")
        yield page
        page.close()
        assert requests == [path.as_uri()]
        assert errors == []

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        yield open_report
        browser.close()


def click_on(page, shape):
    """plotly.js takes clicks on a layer above its shapes, and only where the mouse hovers."""
    shape.scroll_into_view_if_needed()
    box = shape.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    page.wait_for_selector(".hovertext")
    page.mouse.down()
    page.mouse.up()


def found(page, query):
    page.fill("#search", query)
    return page.locator("#panel .id").all_text_contents()


def test_exploring_by_clicks(opened, fitted):
    with opened(fitted) as page:
        expect(page.locator("#headline")).to_contain_text("41 documents (1 without words)")
        expect(page.locator("#warnings li")).to_have_text(["1 document has no words."])
        expect(page.locator("#facts")).to_contain_text("tokens1,800")
        expect(page.locator("#elbo .point")).to_have_count(3)

        page.select_option("#order", "coherence")
        expect(page.locator("#topic-list .number")).to_have_text(["1", "2", "3", "0"])
        page.locator("#topic-list .topic").last.click()
        expect(page.locator("#panel .id").first).to_have_text("036")

        click_on(page, page.locator("#map .point").nth(2))
        expect(page.locator("#panel h2")).to_have_text("Topic 2")
        expect(page.locator("#entities span")).to_have_text(["Euro", "Sun"])
        expect(page.locator("#words span").first).to_have_text("common")
        page.get_by_role("button", name="Relevance").click()
        expect(page.locator("#words span").first).to_have_text("bank")

        page.locator("#panel .document").first.click()
        expect(page.locator("dialog .text")).to_have_text(fitted.texts[38])
        page.get_by_role("button", name="Community 1").click()
        expect(page.locator("dialog .document")).to_have_count(20)
        page.locator("dialog .topic").first.click()
        expect(page.locator("#panel h2")).to_have_text("Topic 3")

        click_on(page, page.locator("#network .point").nth(2))  # the most linked in community 0
        expect(page.locator("dialog h2")).to_have_text("001")
        page.keyboard.press("Escape")

        heat = page.locator("#grid .nsewdrag")
        heat.hover(position={"x": 5, "y": 5})
        page.wait_for_selector("#grid .hovertext")
        heat.click(position={"x": 5, "y": 5})
        expect(page.locator("#panel h2")).to_have_text("Topic 0")


def test_search_finds_words_that_the_page_does_not_show(opened, fitted, monkeypatch):
    monkeypatch.setattr(content, "SHOWN_CHARACTERS", 3000)
    monkeypatch.setattr(content, "TOP_DOCUMENT_CHARACTERS", 3000)
    texts = list(fitted.texts)
    texts[1] += " filler" * 200 + " Zebra-crossing"
    texts[2] += " “zebras” ÉCOLE 東京都の天気 हिन्दी"
    with opened(replace(fitted, texts=texts)) as page:
        assert found(page, "zebra") == ["001", "002"]
        expect(page.locator("#panel")).to_contain_text("Texts are shown up to")
        assert found(page, "crossing ZEBRA") == ["001"]
        assert found(page, "école") == found(page, "天気") == found(page, "हिन्दी") == ["002"]
        assert found(page, "ebra") == found(page, "(*") == []
        assert len(found(page, "СУД")) == 10
        expect(page.locator("#panel mark").first).to_have_text("суд")
        assert len(found(page, "title")) == 30
        page.get_by_role("button", name="Show more").click()
        expect(page.locator("#panel .document")).to_have_count(40)
        assert found(page, "040") == ["040"]
        expect(page.locator("#panel .flag")).to_have_text("no counted words")


def test_markup_stays_text(opened, fitted):
    hostile = replace(
        fitted,
        ids=[MARKUP + id for id in fitted.ids],
        texts=[f"{MARKUP} $script \ud800"] * 41,
        vocabulary=[f"{LINK}{i}" for i in range(17)],
        entity_names=[MARKUP] * 3,
        summary={"model": MARKUP, "settings": {MARKUP: MARKUP}, "warnings": [MARKUP]},
    )
    with opened(hostile) as page:
        for place in ["#model", "#warnings", "#facts", "#panel .id", "#panel .document p"]:
            expect(page.locator(place).first).to_contain_text(MARKUP)
        for place in ["#map", "#network", "#grid", "#words", "#topic-list"]:
            expect(page.locator(place)).to_contain_text(LINK)
        click_on(page, page.locator("#network .point").nth(2))
        expect(page.locator("dialog h2")).to_have_text(MARKUP + "001")
        page.keyboard.press("Escape")
        assert len(found(page, MARKUP)) == 30
        assert page.locator("img, main a[*|href]:not([href^='#'])").count() == 0
        assert page.evaluate("window.ran") is None


def test_zooming_shows_more_of_500_labels(opened, many_topics):
    with opened(many_topics) as page:
        labels = page.locator("#map .textpoint")
        before = labels.count()
        assert 40 < before < 250
        page.hover("#map")
        page.locator("#map [data-title='Zoom in']").click(click_count=3)
        page.wait_for_function("() => document.getElementById('map').data.at(-1).x.length > 450")


def test_the_smallest_fit(opened, bare):
    with opened(bare) as page:
        expect(page.locator("#words span")).to_have_text(["y", "x"])
        expect(page.locator("#map .point")).to_have_count(1)
        expect(page.locator("#elbo")).to_contain_text("no ELBO")
        expect(page.locator("#communities")).to_be_hidden()
        assert found(page, "b") == ["b"]
