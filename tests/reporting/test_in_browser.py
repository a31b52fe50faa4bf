from dataclasses import replace
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect

from formatmix.evaluation.questions import Questions
from formatmix.hashing import digest
from formatmix.reporting.page import report
from tests.browser import MARKUP, chromium, overflows, visit
from tests.reporting.made_up import made_up_run, solving, training
from tests.samples import sum_corpus

TAG = "<img src=x onerror=injected=1>"


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Of 80 items, base solves the first 5 everywhere and 30 more as MCQ only; full solves all but the first 2."""
    folder = tmp_path_factory.mktemp("study")
    corpus = sum_corpus(folder / "corpus", test=80)
    made_up_run(folder / "runs/base", corpus, solving(40, 10, 5, 5))
    trained = training("full", expanded_share=1.0)
    made_up_run(folder / "runs/full", corpus, lambda n, _: "correct" if n > 1 else "no_answer", trained=trained)
    return report(folder, folder / "report.html").as_uri()


def saved(page, name):
    with page.expect_download() as download:
        page.click(f'[data-file="{name}"]')
    assert download.value.suggested_filename == name
    return download.value.path().read_text("utf-8-sig")


def test_an_item_shows_every_prompt_and_every_reply(browser, study):
    with visit(browser, study) as page:
        page.fill("#search", "PLUS　１００７")
        expect(page.locator("#item h3")).to_have_text("What is 1007 plus 5000?")
        expect(page.locator("#item .prompt")).to_have_count(12)
        formats = ("mcq", "tf", "fib", "open")
        expect(page.locator("#item .reply")).to_have_text(
            [f"{run} replies to sums-7/{f}/{p}" for f in formats for p in range(3) for run in ("base", "full")]
        )
        expect(page.locator("#item .why").nth(12)).to_have_text("incorrect · the test says incorrect · by rules")
        expect(page.locator(".overview tbody tr")).to_have_text(["base✓✓✓✓✓✓✗✗✗✗✗✗2/4", "full✓✓✓✓✓✓✓✓✓✓✓✓4/4"])
        page.fill("#search", "no such words")
        expect(page.locator("#item")).to_have_text("No item matches.")


def test_filters_count_and_select(browser, study):
    with visit(browser, study) as page:
        page.get_by_role("button", name="Fixed by training (75)").click()
        expect(page.locator("#item h3")).to_contain_text("1005")
        page.get_by_role("button", name="Broken by training (2)").click()
        expect(page.locator("#items li")).to_have_count(2)
        page.select_option("#filter", label="A grade is unsure (2)")
        expect(page.locator("#item .why").nth(1)).to_contain_text("no answer, unsure")
        page.select_option("#run", label="base")
        page.get_by_role("button", name="Solved as MCQ only (30)").click()
        expect(page.locator("#item h3")).to_contain_text("1010")


def test_the_keyboard_reaches_items_beyond_the_first_rows(browser, study):
    with visit(browser, study) as page:
        page.locator("#shortcuts button").last.focus()
        page.keyboard.press("Tab")
        expect(page.locator("#items button").first).to_be_focused()
        page.locator("#items button").nth(58).click()
        for key in ("ArrowDown", "ArrowDown", "ArrowDown", "ArrowUp"):
            page.keyboard.press(key)
        expect(page.locator("#item h3")).to_contain_text("1060")


def test_figures_and_tables_save(browser, study):
    with visit(browser, study) as page:
        figure = ElementTree.fromstring(saved(page, "transfer.svg"))
        assert figure.tag == "{http://www.w3.org/2000/svg}svg"
        assert {"base", "full", "25%"} <= set(figure.itertext())
        assert saved(page, "scores.csv").splitlines()[1].startswith("base,0.5,")
        assert "| full − base |" in saved(page, "pairs.md")
        assert r"\begin{tabular}" in saved(page, "replies.tex")


def test_markup_stays_text_and_nothing_widens_a_narrow_page(browser, tmp_path):
    asked = Questions.of_corpus(sum_corpus(tmp_path / "corpus", test=2), "test")
    text = f"{MARKUP} 中国的首都是哪里？{'w' * 200}"
    marked = {"question": text, "subject": text, "source": TAG, "options": (text, TAG), "lang": '"><b>'}
    questions = replace(
        asked,
        items=[item.model_copy(update=marked) for item in asked.items],
        variants=lambda: (v.model_copy(update={"prompt": text, "answer": text}) for v in asked.variants()),
        corpus={"settings": {text: text}, "summary": {"notes": [text], "rejected": {TAG: {text: 1}}}},
    )
    common = {"questions": questions, "text": lambda *_: text, "model": text, "command": text}
    runs = [
        made_up_run(tmp_path / name, None, solving(2, 1, 1, 0), trained=training(name), **common)
        for name in ("基线", TAG, "w" * 120)
    ]
    with visit(browser, report(runs, tmp_path / "page.html").as_uri(), width=380) as page:
        for place in ("#item h3", "#item .prompt", "#item .reply", "#items .question", "#by-subject tbody th"):
            expect(page.locator(place).first).to_have_text(text)
        expect(page.locator("h1")).to_contain_text(TAG)
        assert page.locator("img").count() == 0
        assert TAG in ElementTree.fromstring(saved(page, "gain.svg")).itertext()
        assert not overflows(page)
        page.check("#narrowed")
        expect(page.locator("#item .reply")).to_have_count(24)


def test_lazy_and_failed_replies_are_told_apart(browser, tmp_path):
    def outcome(number, variant):
        return "error" if variant.format == "tf" and not number else "correct" if variant.paraphrase < 2 else None

    run = made_up_run(tmp_path / "lazy", sum_corpus(tmp_path / "corpus", test=3), outcome, lazy=True)
    with visit(browser, report(run, tmp_path / "page.html").as_uri()) as page:
        expect(page.locator("h1")).to_contain_text("of 2 items")
        page.select_option("#filter", label="A request failed (1)")
        expect(page.locator(".overview tbody tr")).to_have_text("lazy✓✓·!!!✓✓·✓✓·3/4")
        expect(page.locator("#item .why").nth(2)).to_have_text("not asked")
        expect(page.locator("#run")).to_be_hidden()


def test_a_large_run_is_sampled_and_shortened_visibly(browser, tmp_path, monkeypatch):
    def long_reply(variant, _):
        return " ".join(digest(variant.id, part) for part in range(20)) + " The end."

    monkeypatch.setattr("formatmix.reporting.explorer.BUDGET", 500_000)
    corpus = sum_corpus(tmp_path / "corpus", test=100)
    run = made_up_run(tmp_path / "base", corpus, solving(50, 50, 50, 50), text=long_reply)
    with visit(browser, report(run, tmp_path / "page.html").as_uri()) as page:
        expect(page.locator("h1")).to_contain_text("of 100 items")
        expect(page.locator("#coverage")).to_contain_text("a random sample of 64 of the 100 items")
        expect(page.locator("#item .reply").first).to_contain_text("[… 558 characters left out …]")
        expect(page.locator("#item .reply").first).to_contain_text("The end.")
