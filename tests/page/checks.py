"""What must hold on every screen."""

import re

from axe_playwright_python.base import AXE_SCRIPT
from playwright.sync_api import expect

HOSTILE_ID = '<img src=x onerror="document.title=1">/..?#'
HOSTILE_CLASS = "<b>high</b>"
HOSTILE_CELL = "</td><script>document.title=1</script>"

PHONE = {"width": 390, "height": 844}

_CODE_WORDS = r"no_evidence|fell_back|closed_form|\w+_column|undefined|\bnull\b|NaN|\[object|`"

# The later rows of a long table repeat the first, and would take most of the time.
_RUN_AXE = """async (options) => {
    const quick = { preload: false, resultTypes: ["violations"] };
    const repeats = ".marks, :is(tbody, .chips, .legend, .choices) > :nth-child(n + 4)";
    const hiding = await new CSSStyleSheet().replace(`${repeats} {display: none !important}`);
    document.adoptedStyleSheets = [hiding];
    const { violations } = await axe.run({ ...options, ...quick });
    document.adoptedStyleSheets = [];
    return violations.flatMap(({ id, nodes }) =>
        nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`));
}"""

_FIND_MISFITS = r"""() => {
    const width = document.documentElement.clientWidth;
    const misfits = document.documentElement.scrollWidth > width ? ["The page is too wide."] : [];
    const scrolls = (element) => element &&
        (getComputedStyle(element).overflowX === "auto" || scrolls(element.parentElement));
    const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
    for (let text; (text = texts.nextNode()); ) {
        const isDigest = /^[0-9a-f]{32,}$/.test(text.data);
        if (isDigest || !text.parentElement.checkVisibility()) continue;
        for (const { 0: word, index } of text.data.matchAll(/[A-Za-z0-9]{2,24}/g)) {
            const range = new Range();
            range.setStart(text, index);
            range.setEnd(text, index + word.length);
            const boxes = [...range.getClientRects()];
            if (boxes.some((box) => box.top !== boxes[0].top)) misfits.push(`Broken: ${word}`);
            const isOutside = boxes.some((box) => box.left < 0 || box.right > width);
            if (isOutside && !scrolls(text.parentElement)) misfits.push(`Out of reach: ${word}`);
        }
    }
    return misfits;
}"""


def assert_accessible(page):
    """By all of axe's rules in the light scheme, and by its rule of contrast in the dark."""
    if not page.evaluate("'axe' in window"):
        page.evaluate(AXE_SCRIPT)
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(_RUN_AXE, {"runOnly": ["color-contrast"]}) == []
    page.emulate_media(color_scheme="light")
    assert page.evaluate(_RUN_AXE, {}) == []


def assert_fits_a_phone(page):
    before = page.viewport_size
    page.set_viewport_size(PHONE)
    # Charts redraw once they have seen their new width.
    page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
    assert page.evaluate(_FIND_MISFITS) == []
    page.set_viewport_size(before)


def assert_text_stayed_text(page):
    assert page.locator("main img, main b, main script").count() == 0
    assert page.title().endswith("safelabel")


def assert_no_code_words(page):
    said = page.locator("body").inner_text()
    assert re.findall(_CODE_WORDS, said) == []


def assert_well_made(page):
    expect(page.locator(".waiting")).to_have_count(0)
    assert_text_stayed_text(page)
    assert_no_code_words(page)
    assert_accessible(page)
    assert_fits_a_phone(page)
