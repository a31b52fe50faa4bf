from collections import Counter

import pytest

from formatmix.core.errors import InputError
from formatmix.mixing.mix import mix
from formatmix.pretrained.chat import Chat
from formatmix.storage.folders import Corpus
from formatmix.storage.manifests import CorpusSettings
from formatmix.storage.stage import write_folder
from tests.evaluation.runs import ALL, MCQ_ONLY, NONE, stored_run
from tests.samples import SMALL_MODEL, sum_corpus

N = 20


@pytest.fixture
def corpus(tmp_path):
    return sum_corpus(tmp_path / "corpus", train=N, test=5)


def expanded(written):
    return {int(row.item_id.removeprefix("sums-")) for row in written.rows() if row.format != "mcq"}


def edited(corpus, items=None, variants=None, **settings):
    manifest = corpus.manifest.model_copy(update={"settings": CorpusSettings(**settings)})
    files = {"items.jsonl": items or list(corpus.items()), "variants.jsonl": variants or list(corpus.variants())}
    write_folder(corpus.path, manifest, files)
    return Corpus(corpus)


@pytest.mark.slow
@pytest.mark.parametrize("paraphrases", [1, 2, 3])
@pytest.mark.parametrize(
    ("strategy", "size"), [("mcq", 1), ("full", 4), ("random", 1.9), ("targeted", 1.9), ("matched", 1.9)]
)
def test_sizes_and_no_test_item(corpus, tmp_path, strategy, size, paraphrases):
    partners = {
        "targeted": {"base": stored_run(tmp_path / "base", corpus, [MCQ_ONLY] * (N + 5), split="all")},
        "matched": {"match": mix(corpus, "random", tmp_path / "other", paraphrases=paraphrases)},
    }
    how = {"paraphrases": paraphrases, "targets": "gold", **partners.get(strategy, {})}
    rows = list(mix(corpus, strategy, tmp_path / "mix", **how).rows())
    variants = {variant.id: variant for variant in corpus.variants()}
    assert len(rows) == round(size * N) * paraphrases
    assert len({row.item_id for row in rows}) == N
    for row in rows:
        variant = variants[row.variant_id]
        assert variant.split == "train"
        assert [(turn.role, turn.content) for turn in row.messages] == [
            ("user", variant.prompt),
            ("assistant", variant.target),
        ]


def test_the_seed_decides_the_bytes_and_shares_are_nested(corpus, tmp_path):
    a, b, c = (mix(corpus, "random", tmp_path / str(n), seed=seed) for n, seed in enumerate((1, 1, 2)))
    assert a.fingerprint == b.fingerprint != c.fingerprint
    assert expanded(a) < expanded(mix(corpus, "random", tmp_path / "more", fraction=0.5, seed=1))


def test_targeted_ranks_by_variance_then_by_mean(corpus, tmp_path):
    patterns = [ALL, NONE, "110 110 110 110", "eee 111 000 000"] * 4
    patterns += ["000 111 000 000", "111 111 111 000", "111 111 000 000", "111 110 110 110"]
    base = stored_run(tmp_path / "base", corpus, patterns, split="train")
    chosen = [expanded(mix(corpus, "targeted", tmp_path / "mix", base=base, fraction=n / N)) for n in (1, 2, 3, 4, 8)]
    assert chosen == [{18}, {18, 17}, {18, 17, 16}, {18, 17, 16, 19}, {18, 17, 16, 19, 0, 4, 8, 12}]


def test_matched_repeats_mcq_rows_evenly(corpus, tmp_path):
    rows = list(mix(corpus, "matched", tmp_path / "mix", match=mix(corpus, "random", tmp_path / "other")).rows())
    assert {row.format for row in rows} == {"mcq"}
    assert set(Counter(row.variant_id for row in rows).values()) == {1, 2}


@pytest.mark.slow
def test_matched_can_match_tokens(corpus, tmp_path):
    full = mix(corpus, "full", tmp_path / "full")
    matched = mix(corpus, "matched", tmp_path / "mix", match=full, match_tokens=SMALL_MODEL)
    chat = Chat.load(SMALL_MODEL)
    theirs, ours = (
        [len(part.ids) for (part,) in chat.examples([row.messages for row in m.rows()])] for m in (full, matched)
    )
    assert abs(sum(ours) - sum(theirs)) <= max(ours) / 2
    assert len(ours) < len(theirs)


def test_a_base_run_must_be_whole_on_the_training_split_of_this_corpus(corpus, tmp_path):
    other = sum_corpus(tmp_path / "other", train=1, test=1)
    for base, cause in [
        (None, "needs --base"),
        (stored_run(tmp_path / "a", corpus, [ALL] * 5), "--split train"),
        (stored_run(tmp_path / "b", corpus, ["11. 11. 11. 11."] * N, split="train", lazy=True), "--lazy"),
        (stored_run(tmp_path / "c", other, [ALL], split="train"), "another corpus"),
    ]:
        with pytest.raises(InputError, match=cause):
            mix(corpus, "targeted", tmp_path / "mix", base=base)
    assert not (tmp_path / "mix").exists()


def test_a_partly_expanded_corpus_serves_its_own_share_and_no_more(corpus, tmp_path):
    written = {f"sums-{number}" for number in range(8)}
    variants = [v for v in corpus.variants() if v.format == "mcq" or v.item_id in written or v.split == "test"]
    partial = edited(corpus, variants=variants, expand=0.4)
    assert expanded(mix(partial, "random", tmp_path / "mix")) == set(range(8))
    assert len(expanded(mix(partial, "random", tmp_path / "mix", fraction=0.2)) & set(range(8))) == 4
    for strategy, fraction in (("full", None), ("targeted", None), ("random", 0.5)):
        with pytest.raises(InputError, match="--expand"):
            mix(partial, strategy, tmp_path / "mix", fraction=fraction)


def test_a_bank_with_a_canary_is_never_trained_on(corpus, cli, tmp_path):
    marked = edited(corpus, items=[item.model_copy(update={"restriction": "no-training"}) for item in corpus.items()])
    shown = cli("mix", marked.path, "--strategy", "mcq", "--out", tmp_path / "mix")
    assert shown.code == 2
    assert "canary" in shown.err


@pytest.mark.parametrize(
    "flags",
    [
        ("random", "--fraction", 30),
        ("random", "--fraction", "nan"),
        ("mcq", "--paraphrases", 4),
        ("matched",),
        ("best",),
    ],
)
def test_bad_settings_exit_2(corpus, cli, tmp_path, flags):
    assert cli("mix", corpus.path, "--out", tmp_path / "mix", "--strategy", *flags).code == 2
    assert not (tmp_path / "mix").exists()
