import threading
from contextlib import contextmanager
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from formatmix.auditing.folder import audit
from formatmix.auditing.labels import LABELS, read_labels
from formatmix.auditing.server import AuditDesk
from formatmix.evaluation.questions import Questions
from tests.browser import MARKUP, overflows, visit
from tests.reporting.made_up import made_up_run, solving
from tests.samples import sum_corpus

pytestmark = pytest.mark.slow


@contextmanager
def serving(checks, port=0):
    with checks._listen(port) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def stop(server):
    server.shutdown()
    server.server_close()


@contextmanager
def checking(browser, server, name="ann"):
    with visit(browser, server.url) as page:
        page.fill("#name", name)
        page.keyboard.press("Enter")
        expect(page.locator("#checker")).to_have_text(name)
        expect(page.locator("#start")).to_be_hidden()
        yield page


def mark(page, keys):
    """Give verdicts as a person does, each once the one before is saved."""
    for key in keys:
        page.keyboard.press(key)
        expect(page.locator("#count")).not_to_have_text("Saving…")


def stored(checks, checker="ann"):
    return [(label.verdict, label.note) for label in read_labels(checks.path / LABELS).get(checker, {}).values()]


@pytest.fixture
def checks(tmp_path):
    return audit(sum_corpus(tmp_path / "corpus", test=2), size=4)


def test_a_corpus_is_checked_from_the_keyboard(browser, tmp_path):
    corpus = sum_corpus(tmp_path / "corpus")
    with serving(audit(corpus, size=4)) as server, visit(browser, server.url) as page:
        expect(page.locator("#name")).to_be_focused()
        page.keyboard.type("Ann\n")
        expect(page.locator("#position")).to_have_text("1 of 4")
        mark(page, "11")
        expect(page.locator("#count")).to_have_text("2 saved")
        page.keyboard.press("ArrowLeft")
        expect(page.locator('[aria-pressed="true"]')).to_have_text("1 Answer preserved")
        page.keyboard.type("n2 答案\n2")
        expect(page.locator("#position")).to_have_text("3 of 4")
        page.reload()
        expect(page.locator("#position")).to_have_text("3 of 4")
        mark(page, "13")
        expect(page.locator("#figures")).to_contain_text("Answer preserved, weighted by stratum: 66.7%")
    labels = read_labels(corpus.path / "audit" / LABELS)["ann"].values()
    assert [(label.verdict, label.note) for label in labels] == [
        ("good", ""),
        ("bad", "2 答案"),
        ("good", ""),
        ("unsure", ""),
    ]


def test_markup_stays_text_and_a_lost_server_is_shown(browser, tmp_path):
    asked = Questions.of_corpus(sum_corpus(tmp_path / "corpus", test=1), "test")
    text = f"{MARKUP} 中国的首都是哪里？{'w' * 200}"
    questions = replace(
        asked,
        items=[item.model_copy(update={"question": text, "subject": text, "options": (text,)}) for item in asked.items],
        variants=lambda: (variant.model_copy(update={"prompt": text}) for variant in asked.variants()),
    )
    run = made_up_run(tmp_path / "run", None, solving(1, 1, 1, 1), questions=questions, text=lambda *_: text)
    with serving(audit(run)) as server, visit(browser, server.url, width=380) as page:
        page.fill("#name", "<img src=x onerror=injected=1>")
        page.keyboard.press("Enter")
        for place in ("#question", "#origin", "#options", "#prompt", "#reply"):
            expect(page.locator(place)).to_contain_text(text)
        assert page.locator("img").count() == 0
        assert not overflows(page)
        stop(server)
        mark(page, "1")
        expect(page.locator("#trouble")).to_contain_text("Not saved")
        expect(page.locator("#count")).to_have_text("0 saved")


def test_a_tab_of_another_audit_is_refused_and_reloads(browser, tmp_path):
    corpus = sum_corpus(tmp_path / "corpus", test=1)
    a, b = (audit(made_up_run(tmp_path / name, corpus, solving(1, 1, 1, 1))) for name in "AB")
    with serving(a) as first, checking(browser, first) as page:
        stop(first)
        with serving(b, first.server_port):
            mark(page, "1")
            expect(page.locator("#title")).to_have_text("B")
            expect(page.locator("#trouble")).to_contain_text("now serves another audit")
            assert stored(a) == stored(b) == []
            mark(page, "1")
            expect(page.locator("#count")).to_have_text("1 saved")


def test_a_note_survives_moving_on_and_a_reload(browser, checks):
    with serving(checks) as server:
        with checking(browser, server) as page:
            page.keyboard.type("nbefore moving on")
            page.click("#next")
            expect(page.locator("#position")).to_have_text("2 of 4")
            expect(page.locator("#count")).to_have_text("0 saved")
            page.keyboard.type("nbefore reloading")
            page.reload()
            expect(page.locator("#note")).to_have_value("before moving on")
        assert sorted(case.notes["ann"] for case in checks.summary().cases.values()) == [
            "before moving on",
            "before reloading",
        ]
        with checking(browser, server) as page:
            mark(page, "2")
            expect(page.locator("#note")).to_have_value("before reloading")
    assert stored(checks) == [("bad", "before moving on")]


def test_a_restart_revives_the_page_and_saves_the_waiting_note(browser, checks):
    with serving(checks) as first, checking(browser, first) as page:
        stop(first)
        page.keyboard.type("nwhile it was down\n")
        expect(page.locator("#trouble")).to_contain_text("Start the same command again")
        with serving(checks) as second:
            assert second.url == first.url
            expect(page.locator("#trouble")).to_be_hidden()
            assert [case.notes for case in checks.summary().cases.values()] == [{"ann": "while it was down"}]
            mark(page, "1")
            expect(page.locator("#count")).to_have_text("1 saved")
            with serving(checks) as third:
                assert third.url != second.url


def test_a_stale_tab_changes_only_what_it_is_given(browser, checks):
    with serving(checks) as server, checking(browser, server) as stale, checking(browser, server) as fresh:
        mark(stale, "1")
        stale.keyboard.press("ArrowLeft")
        expect(stale.locator('[aria-pressed="true"]')).to_have_text("1 Answer preserved")
        mark(fresh, "2")
        expect(fresh.locator("#count")).to_have_text("1 saved")
        stale.keyboard.type("nlate\n")
        expect(stale.locator('[aria-pressed="true"]')).to_have_text("2 Answer lost")
        assert stored(checks) == [("bad", "late")]
        fresh.keyboard.press("ArrowLeft")
        mark(fresh, "3")
        fresh.keyboard.press("ArrowLeft")
        expect(fresh.locator("#note")).to_have_value("late")
        assert stored(checks) == [("unsure", "late")]


def test_checkers_change_and_are_renamed_or_removed(browser, checks):
    with serving(checks) as server, checking(browser, server, "alice") as page:
        mark(page, "1")
        page.click("#leave")
        expect(page.locator("#name")).to_be_focused()
        page.keyboard.type("Bob\n")
        expect(page.locator("#count")).to_have_text("0 saved")
        mark(page, "22")
        page.click("#leave")
        expect(page.locator("#checkers tr")).to_contain_text(["alice1 of 4", "bob2 of 4"])
        page.on("dialog", lambda dialog: dialog.accept("Robert"))
        page.get_by_role("button", name="Rename").last.click()
        expect(page.locator("#checkers tr").last).to_contain_text("robert2 of 4")
        page.get_by_role("button", name="Remove").first.click()
        expect(page.locator("#checkers tr")).to_have_count(1)
    assert checks.summary().labelled == {"robert": 2}


def test_a_double_click_marks_one_and_a_skipped_question_leads_to_the_next_open_one(browser, checks):
    with serving(checks) as server, checking(browser, server) as page:
        page.click("#next")
        page.dblclick('[value="good"]', delay=30)
        expect(page.locator("#count")).to_have_text("1 saved")
        page.keyboard.press("ArrowLeft")
        page.keyboard.press("ArrowLeft")
        expect(page.locator("#position")).to_have_text("1 of 4")
        assert stored(checks) == [("good", "")]
        mark(page, "1")
        expect(page.locator("#position")).to_have_text("3 of 4")


def test_a_long_reply_opens_at_its_top_and_the_figures_are_a_click_away(browser, tmp_path):
    corpus = sum_corpus(tmp_path / "corpus", test=1)
    run = made_up_run(tmp_path / "run", corpus, solving(1, 1, 1, 1), text=lambda *_: "line\n" * 200)
    with serving(audit(run, size=2)) as server, checking(browser, server) as page:
        assert page.locator("#reply").evaluate("reply => (reply.scrollTop = 500, reply.scrollTop)") == 500
        mark(page, "1")
        expect(page.locator("#position")).to_have_text("2 of 2")
        assert page.locator("#reply").evaluate("reply => reply.scrollTop") == 0
        expect(page.locator("#to-figures")).to_be_hidden()
        mark(page, "2")
        page.click("#review")
        page.click("#to-figures")
        expect(page.locator("#listings h2")).to_have_text("Replies wrongly credited (1)")
        expect(page.locator("#figures")).to_be_visible()


def test_keys_pressed_during_a_slow_save_judge_nothing(browser, checks, monkeypatch):
    release, save = threading.Event(), AuditDesk.save
    monkeypatch.setattr(AuditDesk, "save", lambda desk, body: release.wait() and save(desk, body))
    with serving(checks) as server, checking(browser, server) as page:
        page.keyboard.type("122")
        expect(page.locator("#count")).to_have_text("Saving…")
        page.keyboard.type("nin 19")
        release.set()
        expect(page.locator("#count")).to_have_text("1 saved")
        page.keyboard.type("12\n")
        page.click("#leave")
        expect(page.locator("#name")).to_be_focused()
    assert stored(checks) == [("good", "in 1912")]


def test_a_mark_corrected_while_the_server_is_down_is_kept(browser, checks):
    with serving(checks) as first, checking(browser, first) as page:
        mark(page, "1")
        page.keyboard.press("ArrowLeft")
        expect(page.locator("#position")).to_have_text("1 of 4")
        stop(first)
        mark(page, "2")
        page.keyboard.press("ArrowRight")
        expect(page.locator("#position")).to_have_text("2 of 4")
        expect(page.locator("#trouble")).to_contain_text("Not saved")
        with serving(checks):
            expect(page.locator("#trouble")).to_be_hidden()
    assert stored(checks) == [("bad", "")]


def test_agreement_uses_the_verdicts_given_blind(browser, checks):
    with serving(checks) as server:
        with checking(browser, server, "bob") as page:
            mark(page, "1122")
        with checking(browser, server) as page:
            mark(page, "1121")
            page.get_by_role("link", name="Open case 4").click()
            expect(page.locator("#position")).to_have_text("4 of 4")
            mark(page, "2")
    summary = checks.summary()
    assert summary.disagreements == []
    assert [(pair.same, pair.kappa) for pair in summary.agreements] == [(3, 0.5)]


def test_an_open_tab_follows_its_checkers_new_name(browser, checks):
    with serving(checks) as server:
        with checking(browser, server) as page:
            mark(page, "1")
            checks.rename_checker("ann", "anna")
            mark(page, "2")
            expect(page.locator("#checker")).to_have_text("anna")
        assert checks.summary().labelled == {"anna": 2}
        with checking(browser, server) as newcomer:
            mark(newcomer, "1")
    assert checks.summary().labelled == {"ann": 1, "anna": 2}


def test_the_page_says_that_its_run_was_repeated(browser, tmp_path):
    corpus = sum_corpus(tmp_path / "corpus", test=1)
    checks = audit(made_up_run(tmp_path / "run", corpus, solving(1, 1, 1, 1)))
    with serving(checks) as server, checking(browser, server) as page:
        made_up_run(tmp_path / "run", corpus, solving(1, 1, 1, 1), text=lambda *_: "Another reply.")
        mark(page, "1")
        expect(page.locator("#trouble")).to_contain_text("was written again")
    assert stored(checks) == []
