import json
import re
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect

from formatmix.auditing.folder import audit
from formatmix.core.hashing import digest
from formatmix.corpus.build import build
from formatmix.evaluation.questions import Questions
from formatmix.reporting.page import report
from formatmix.storage.manifests import CorpusManifest
from tests.browser import MARKUP, overflows, visit
from tests.reporting.made_up import embedded, made_up_run, solving, training
from tests.samples import sum_corpus

pytestmark = pytest.mark.slow

TAG = "<img src=x onerror=injected=1>"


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
        page.select_option("#filter", label="A grade is uncertain (2)")
        expect(page.locator("#item .why").nth(1)).to_contain_text("no answer, uncertain")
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
        note = "".join(ElementTree.fromstring(saved(page, "differences.svg")).itertext())
        for part in ("Difference from base", "On 80 items", "confidence interval", "† marks a", "The baseline is base"):
            assert part in note
        assert "href" not in saved(page, "sets.svg")
        assert saved(page, "scores.csv").splitlines()[1].startswith("base,0.0625,")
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
        corpus=CorpusManifest(settings={text: text}, summary={"notes": [text], "rejected": {TAG: {text: 1}}}),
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
        held = {entry[0] for entry in embedded(tmp_path / "page.html", "index")["items"]}
        missing = next(item for item in corpus.items() if item.id not in held)
        page.fill("#search", missing.question)
        expect(page.locator("#left-out")).to_contain_text(
            f"1 matching item was left out of the page: “{missing.question}”"
        )
        page.goto(f"{page.url.partition('#')[0]}#item={missing.id}")
        expect(page.locator("#left-out")).to_contain_text(f"{missing.id}, which was left out")


def test_each_format_is_filtered_by_itself_and_charts_open_their_items(browser, study):
    with visit(browser, study) as page:
        page.select_option("#run", label="base")
        page.select_option("[name=mcq]", "solved")
        page.select_option("[name=open]", "failed")
        expect(page.locator("#matches")).to_contain_text("35 of 80")
        page.locator("#transfer svg").first.get_by_role("link", name="Solved as MCQ and TF").click()
        expect(page.locator("#matches")).to_contain_text("10 of 80")
        expect(page.locator("[name=open]")).to_have_value("")
        expect(page.locator("#search")).to_be_in_viewport()
        page.locator("#sets svg").first.get_by_role("link", name="37.5%").click()
        expect(page.locator("#matches")).to_contain_text("30 of 80")
        page.locator("#formats svg").last.get_by_role("link", name="full").click()
        expect(page.locator("#matches")).to_contain_text("78 of 80")


def test_the_address_holds_the_item_the_filters_the_search_and_the_runs(browser, study):
    with visit(browser, study) as page:
        page.select_option("#run", label="base")
        page.select_option("#against", label="full")
        page.select_option("#filter", label="Fewer formats than the other run (75)")
        page.select_option("[name=mcq]", "failed")
        page.fill("#search", "is 107")
        page.locator("#items button").nth(3).click()
        page.click("nav >> text=Corpus")
        page.wait_for_url("**section=corpus")
        address = page.url
    with visit(browser, address) as page:
        expect(page.locator("#item h3")).to_contain_text("1073")
        values = [page.input_value(control) for control in ("#run", "#against", "#filter", "[name=mcq]", "#search")]
        assert values == ["base", "full", "lost-formats", "failed", "is 107"]
        expect(page.locator("#corpus")).to_be_in_viewport()
        page.goto(f"{study}#run=gone&filter=odd&item=none")
        expect(page.locator("#left-out")).to_contain_text("is not in this page")
        expect(page.locator("#matches")).to_contain_text("80 of 80")


def test_the_open_item_stays_when_the_run_changes(browser, study):
    with visit(browser, f"{study}#item=sums-70&mcq=solved") as page:
        page.select_option("#run", label="base")
        expect(page.locator("#matches")).to_contain_text("The open item is not among them")
        expect(page.locator("#item h3")).to_contain_text("1070")
        page.select_option("[name=mcq]", "")
        page.select_option("#run", label="full")
        expect(page.locator("#items [aria-current]")).to_contain_text("1070")
        expect(page.locator("#items [aria-current]")).to_be_in_viewport()


def test_quoted_searches_and_arrow_keys_after_a_filter(browser, study):
    with visit(browser, study) as page:
        for search, count in (
            ('"is 100"', 10),
            ("“1007  plus” what", 1),
            ('"plus 1007"', 0),
            ('"is 101', 10),
            ("", 80),
        ):
            page.fill("#search", search)
            expect(page.locator("#matches")).to_have_text(re.compile(f"^{count} of 80"))
        page.get_by_role("button", name="Broken by training (2)").click()
        page.keyboard.press("ArrowDown")
        expect(page.locator("#item h3")).to_contain_text("1001")


def test_long_names_stay_whole_and_wide_tables_fit_sort_and_print(browser, wide_report):
    hidden_columns = (
        "[...document.querySelectorAll('.scroll')]"
        ".filter(it => it.scrollWidth > it.clientWidth).map(it => it.ariaLabel)"
    )
    with visit(browser, wide_report.as_uri(), width=1280) as page:
        for chart in ("#headline", "#formats", "#differences", "#gain", "#transfer", "#sets"):
            expect(page.locator(chart)).to_contain_text("Qwen2.5-7B-Instruct-lora-full")
            expect(page.locator(chart)).not_to_contain_text("…")
        page.evaluate("document.querySelectorAll('details').forEach(it => it.open = true)")
        assert page.evaluate(hidden_columns) == []
        cells = page.locator("#by-subject tbody tr > :last-child")
        written = cells.all_inner_texts()
        for order in ("100.0%", "0.0%"):
            page.click("#by-subject thead >> text=OPEN")
            assert cells.first.inner_text().startswith(order)
        page.click("#by-subject thead >> text=OPEN")
        assert cells.all_inner_texts() == written
        page.emulate_media(media="print")
        page.set_viewport_size({"width": 680, "height": 900})
        assert page.evaluate(hidden_columns) == []
        assert not overflows(page)


def test_the_dark_theme_reaches_the_charts_but_not_saved_ones(browser, study):
    with visit(browser, study, color_scheme="dark") as page:
        expect(page.locator("body")).to_have_css("background-color", "rgb(20, 24, 29)")
        expect(page.locator("#headline text").first).to_have_css("fill", "rgb(227, 231, 236)")
        assert 'fill="#1c2229"' in saved(page, "headline.svg")


def test_long_replies_samples_and_other_prompts_are_shown(browser, tmp_path):
    asked, long = Questions.of_corpus(sum_corpus(tmp_path / "corpus", test=2), "test"), "word " * 4000 + "end"
    base = made_up_run(tmp_path / "base", None, solving(2, 2, 2, 2), questions=asked, text=lambda *_: long)
    reworded = replace(
        asked, variants=lambda: (v.model_copy(update={"prompt": f"Think. {v.prompt}"}) for v in asked.variants())
    )
    settings = {
        "questions": reworded,
        "samples": 3,
        "asking": {"system": "Be brief.", "shots": 5},
        "text": lambda _, outcome: outcome,
    }
    sampled = made_up_run(tmp_path / "sampled", None, lambda *_: ["correct", "incorrect", "correct"], **settings)
    with visit(browser, report([base, sampled], tmp_path / "page.html").as_uri()) as page:
        first = page.locator(".asked").first
        expect(first.locator(".run")).to_have_text(["base", "sampled #1", "sampled #2", "sampled #3"])
        expect(first.locator(".reply")).to_have_text([long, "correct", "incorrect", "correct"])
        expect(first.locator("li .prompt")).to_contain_text("Think. ")
        expect(page.locator(".overview tbody tr").last).to_have_text(f"sampled{'✓✓✓✗✗✗✓✓✓' * 4}4/4")
        expect(page.locator("#finding")).to_contain_text("sampled was asked differently from base")
        expect(page.locator("#settings")).to_contain_text("system Be brief., shots 5, samples 3")
        expect(page.locator("#consistency tbody tr").last.locator("td").nth(2)).to_contain_text("66.7%")


def test_several_benchmarks_with_items_in_fewer_formats(browser, tmp_path):
    sums = [
        {"question": f"What is the sum of {n} and 50?", "options": [f"{n + 50}", "7"], "answer": "A", "subject": "sums"}
        for n in range(10, 14)
    ]
    leaning = [
        {
            "question": f"Which of the following is NOT true of case {n}?",
            "options": ["It is old", "It is new"],
            "answer": "A",
            "subject": "law",
        }
        for n in range(6)
    ]
    runs = []
    for bank, rows in (("exam", sums + leaning), ("quiz", sums)):
        (tmp_path / f"{bank}.jsonl").write_text("\n".join(map(json.dumps, rows)))
        corpus = build(tmp_path / f"{bank}.jsonl", tmp_path / bank, test_fraction=1, keep_all=True)
        for model, outcome in (("weak", "incorrect"), ("strong", "correct")):
            runs.append(made_up_run(tmp_path / f"{model}-{bank}", corpus, lambda *_, it=outcome: it, model=model))
    with visit(browser, report(runs, tmp_path / "page.html").as_uri()) as page:
        table = saved(page, "benchmarks.md").splitlines()
        assert table[0] == "| Benchmark | Model | pass^4 | Robustness | pass@4 | MCQ | TF | FIB | OPEN |"
        assert table[2].startswith("| exam | strong | 100.0 (") and table[5].startswith("| quiz | weak | 0.0 (")
        assert "4 of exam (40.0% of the bank) and 4 of quiz (100.0% of the bank)" in table[-1]
        assert "10 of exam (100.0% of the bank)" in saved(page, "whole-banks.md")
        expect(page.locator("#finding")).to_contain_text("Of 2 subjects, 1 had no such item: law.")
        expect(page.locator("#scores .caption")).to_contain_text("On 4 items, 40.0% of a bank of 10.")
        expect(page.locator("#bias .caption")).to_contain_text("4 kept and 6 dropped")
        expect(page.locator("#whole-bank tbody tr")).to_have_count(2)
        page.select_option("#filter", label="Asked in some formats only (6)")
        expect(page.locator("#item h4")).to_have_count(2)
        expect(page.locator(".overview tbody tr").last).to_have_text("weak✗✗✗✗✗✗0/2")
        page.click("#switch >> text=quiz")
        expect(page.locator("#matches")).to_contain_text("4 of 4, marked with the formats that weak solves")
        assert "| strong | 100.0%" in saved(page, "scores.md")
    assert audit(runs[0]).summary().population == 4 * 12 + 6 * 6
