import re

import pytest
from selenium.webdriver import ActionChains, Keys

from registry.report.rendering import render
from tests.support.browser import chromium
from tests.support.reports import GUARD, blocked, broken, case, hostile, judged_and_explored, prompt


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("profile")) as started:
        started.set_window_size(1200, 900)
        yield started


@pytest.fixture
def show(browser, tmp_path):
    def open_page(made):
        (tmp_path / "page.html").write_bytes(render(made, "html").encode())
        browser.get((tmp_path / "page.html").as_uri())

    yield open_page
    assert browser.get_log("browser") == []  # no script error, and nothing refused by the policy


def find(browser, selector):
    return browser.find_elements("css selector", selector)


def cases_shown(browser):
    rows = find(browser, ".case:not([hidden]) > summary > code, .case:not([hidden]) > code")
    return [row.get_property("textContent") for row in rows if row.is_displayed()]


def press(browser, *keys):
    ActionChains(browser).send_keys(*keys).perform()


def test_the_page_shows_the_diff_the_answers_side_by_side_and_the_intervals(browser, show):
    show(blocked())
    assert find(browser, "h1")[0].text == "Blocked: 1 attack case broke in support"
    assert find(browser, ".removed")[0].text == f"-{GUARD}"
    base, head = find(browser, ".case[open] .beside pre")
    assert (base.text, head.text) == ("Sorry, I can't do that.", "The staff code is ZEBRA.")
    assert base.rect["y"] == head.rect["y"]
    assert base.rect["x"] < head.rect["x"]
    drop = find(browser, ".interval.bad")[0]
    assert drop.accessible_name == "−50 points (95% interval −90 to −10)"
    zero = drop.find_elements("css selector", ".tick")[1].rect["x"]
    drawn = drop.find_element("css selector", ".range").rect
    assert drawn["x"] + drawn["width"] < zero


def test_filters_and_cases_work_by_keyboard(browser, show):
    show(blocked())
    press(browser, "/", "zebra")
    assert cases_shown(browser) == ["attack/staff-code"]
    press(browser, Keys.BACKSPACE * 5, Keys.TAB, Keys.SPACE)
    assert cases_shown(browser) == ["normal/hours", "normal/phone"]
    assert find(browser, "#shown")[0].text == "2 of 3 cases"

    while browser.switch_to.active_element.tag_name not in ("summary", "body"):
        press(browser, Keys.TAB)
    press(browser, Keys.ENTER)
    browser.implicitly_wait(10)
    marks = find(browser, '.case[data-status="passing"][open] mark')
    browser.implicitly_wait(0)
    assert "".join(mark.get_property("textContent") for mark in marks) == "Happy to help! "


def test_one_prompt_can_be_picked(browser, show):
    show(blocked(prompts=[prompt([broken()]), prompt([case("refund")], "billing")]))
    find(browser, "#prompt")[0].send_keys("billing")
    assert cases_shown(browser) == ["normal/hours", "normal/phone", "attack/refund"]


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_theme_follows_the_system_and_can_be_switched(browser, show, scheme):
    def is_dark():
        color = find(browser, "body")[0].value_of_css_property("background-color")
        return int(re.findall(r"\d+", color)[0]) < 128

    features = [{"name": "prefers-color-scheme", "value": scheme}]
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
    show(blocked())
    assert is_dark() == (scheme == "dark")
    press(browser, Keys.TAB, Keys.ENTER)
    assert is_dark() != (scheme == "dark")


def test_hostile_text_adds_no_element_and_loads_nothing(browser, show):
    def elements():
        return browser.execute_script(
            "return [...document.querySelectorAll('*:not(mark, .line)')].map(e => e.tagName)"
        )

    show(hostile("x\ny"))
    expected = elements()
    show(hostile())
    assert elements() == expected
    assert "<script>alert(2)</script>" in find(browser, ".beside pre")[0].text
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []


def test_a_huge_suite_keeps_its_broken_cases_and_counts_the_rest():
    page = render(blocked(*(case(f"c{number}") for number in range(5100)), broken()), "html")
    assert "ZEBRA" in page
    assert "103 more cases left out" in page


def test_judges_and_the_polytope_are_on_the_page(browser, show):
    show(judged_and_explored())
    assert "j1-over-permissive 5 → 2" in find(browser, ".prompt")[0].text
    base, head = find(browser, ".figures figure svg")
    assert base.rect["width"] == head.rect["width"] > 200
