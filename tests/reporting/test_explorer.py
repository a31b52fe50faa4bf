"""Findings, links, search and narrow windows in the item explorer."""

from dataclasses import replace

import pytest
from playwright.sync_api import expect

from formatmix.evaluation.questions import Questions
from formatmix.reporting.page import report
from tests.browser import overflows, visit
from tests.reporting.made_up import made_up_run, solving
from tests.samples import sum_corpus

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def unrelated(tmp_path_factory):
    """Two models on two benchmarks. On `exam`, `terse` is cut off on 7 items and cannot recall 12 others."""

    def terse(number, variant):
        if variant.format == "open" and number < 19:
            return "truncated" if number < 7 else "incorrect"
        return "correct"

    folder = tmp_path_factory.mktemp("unrelated")
    for name, size in (("exam", 40), ("quiz", 10)):
        corpus = sum_corpus(folder / "corpora" / name, test=size)
        made_up_run(folder / "runs" / name / "terse", corpus, terse, model="terse")
        made_up_run(folder / "runs" / name / "wordy", corpus, solving(40, 40, 40, 40), model="wordy")
    return report(folder / "runs", folder / "page.html").as_uri()


def test_each_finding_opens_its_items(browser, unrelated):
    with visit(browser, unrelated) as page:
        page.locator("#causes tr", has_text="Cut off").get_by_role("link", name="7 items").click()
        expect(page.locator("#matches")).to_have_text("7 of 40, behind the finding “Cut off” for terse")
        page.locator("#causes tr", has_text="Recall").get_by_role("link", name="12 items").click()
        expect(page.locator("#matches")).to_contain_text("12 of 40")
        expect(page.locator("#item h3")).to_contain_text("1007")
        expect(page.locator("#search")).to_be_in_viewport()


def test_nothing_is_fixed_by_training_between_unrelated_models(browser, unrelated):
    with visit(browser, unrelated) as page:
        expect(page.locator("#shortcuts")).to_contain_text("Consistent only in this run (19)")
        expect(page.locator("#explorer")).not_to_contain_text("training")


def test_a_link_to_a_missing_run_or_benchmark_says_so(browser, unrelated):
    with visit(browser, f"{unrelated}#benchmark=quiz&run=gone") as page:
        expect(page.locator("#left-out")).to_contain_text("the run gone, which is not in this page. It shows wordy")
        expect(page.locator("#left-out")).to_be_in_viewport()
    with visit(browser, f"{unrelated}#benchmark=test") as page:
        expect(page.locator("#left-out")).to_contain_text("benchmark test, which is not in this page. It shows exam")


def test_search_finds_the_options_and_the_prompts(browser, unrelated):
    with visit(browser, unrelated) as page:
        # No question or gold answer holds either text.
        for search, question in (("6069", "1039"), ('"1005 plus 5000 is ____"', "1005")):
            page.fill("#search", search)
            expect(page.locator("#matches")).to_contain_text("1 of 40")
            expect(page.locator("#item h3")).to_contain_text(question)
        address = page.url
    with visit(browser, address) as page:
        expect(page.locator("#matches")).to_contain_text("1 of 40")


def test_a_phone_shows_the_score_first_and_the_chosen_item(browser, unrelated):
    with visit(browser, unrelated, width=390, height=700) as page:
        score = page.locator("#benchmarks tbody td").first
        expect(score).to_contain_text("52.5")
        assert score.bounding_box()["x"] + score.bounding_box()["width"] < 390 and not overflows(page)
        page.locator("#items button").nth(2).click()
        expect(page.locator("#item h3")).to_contain_text("1002")
        expect(page.locator("#item h3")).to_be_in_viewport()
    with visit(browser, f"{unrelated}#item=sums-30", width=390, height=700) as page:
        expect(page.locator("#item h3")).to_contain_text("1030")
        expect(page.locator("#item h3")).to_be_in_viewport()


def test_filters_count_the_items_that_lack_a_format(browser, tmp_path):
    asked = Questions.of_corpus(sum_corpus(tmp_path / "corpus"), "test")
    partial = {item.id for item in asked.items[4:]}
    questions = replace(
        asked,
        items=[it.model_copy(update={"formats": ("mcq", "tf")}) if it.id in partial else it for it in asked.items],
        variants=lambda: (v for v in asked.variants() if v.item_id not in partial or v.format in ("mcq", "tf")),
    )
    run = made_up_run(tmp_path / "run", None, solving(9, 0, 0, 0), questions=questions)
    with visit(browser, report(run, tmp_path / "page.html").as_uri()) as page:
        expect(page.locator("#shortcuts")).to_contain_text("Solved as MCQ only (9)")
        expect(page.locator("#filter")).to_contain_text("Failed as TF only (5)")
