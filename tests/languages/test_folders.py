"""A language is one folder. The French and German questions here are model-written."""

import ast
import json

import pytest

from formatmix.core.errors import IncompleteError
from formatmix.core.text import HAN
from formatmix.corpus.build import build
from formatmix.evaluation.evaluate import evaluate
from formatmix.languages import FOLDER, LANGUAGES
from formatmix.languages.wording import wording
from formatmix.mixing.manners import easy_variants
from formatmix.storage.folders import Run
from tests.scripted_server import ScriptedServer

# The first option is the right one.
FRENCH = [
    ("Quel fleuve traverse la ville de Paris ?", "la Seine|la Loire|le Rhône|la Garonne"),
    ("Qui a écrit le roman Les Misérables ?", "Victor Hugo|Émile Zola|Gustave Flaubert|Albert Camus"),
    ("Combien font sept divisé par deux ?", "3,5|2,5|4,5|14"),
    ("La capitale de la Belgique est :", "Bruxelles|Anvers|Liège|Gand"),
    ("Quel métal a pour symbole chimique Au ?", "l'or|l'argent|le cuivre|le fer"),
    ("Les plantes libèrent de ____ pendant la journée.", "l'oxygène|l'azote|l'hélium|l'argon"),
    ("Quelle est la date de la prise de la Bastille ?", "le 14 juillet 1789|le 4 août 1789|le 5 mai 1789"),
    ("Quelle céréale sert à faire la polenta ?", "le maïs|le riz|le blé|l'orge"),
]
ALL_ABOVE = ("Quelle ville se trouve en Europe ?", "Toutes les réponses ci-dessus|Rome|Madrid|Oslo")


def corpus_of(tmp_path, questions, **settings):
    rows = [
        {"question": text, "options": [*options.split("|")[1:], options.split("|")[0]]} for text, options in questions
    ]
    lines = [json.dumps(row | {"answer": "ABCD"[len(row["options"]) - 1]}) for row in rows]
    (tmp_path / "bank.jsonl").write_text("\n".join(lines))
    return build(tmp_path / "bank.jsonl", tmp_path / "corpus", test_fraction=1, **settings)


def run_of(tmp_path, corpus, reply):
    replies = {variant.prompt: reply(variant) for variant in corpus.variants()}
    with ScriptedServer(lambda model, prompt: replies[prompt]) as server:
        return evaluate(corpus, server.spec(), tmp_path / "run", judges=["none"])


@pytest.mark.parametrize("sentence", ["{}", "La réponse est {}.", "C'est {}. J'espère que cela vous aide."])
def test_a_perfect_french_model_scores_everything(tmp_path, sentence):
    corpus = corpus_of(tmp_path, FRENCH)
    assert [item.lang for item in corpus.items()] == ["fr"] * len(FRENCH)
    assert {variant.target for variant in corpus.variants() if variant.format == "tf"} == {"Vrai", "Faux"}
    run = run_of(tmp_path, corpus, lambda variant: sentence.format(variant.target))
    assert [reply.response for reply in run.responses() if reply.outcome != "correct"] == []
    assert run.metrics["pass_all"]["value"] == 1


def test_a_french_model_that_denies_every_answer_scores_nothing(tmp_path):
    run = run_of(tmp_path, corpus_of(tmp_path, FRENCH), lambda variant: f"Ce n'est pas {variant.target}.")
    assert [reply.response for reply in run.responses() if reply.outcome == "correct"] == []


def test_all_of_the_above_stays_last_and_is_never_an_open_answer(tmp_path):
    corpus = corpus_of(tmp_path, [*FRENCH, ALL_ABOVE], keep_all=True)
    variants = [variant for variant in corpus.variants() if "Europe" in variant.question]
    assert {variant.format for variant in variants} == {"mcq", "tf"}
    assert {variant.options[-1] for variant in variants if variant.options} == {"Toutes les réponses ci-dessus"}


def test_replies_that_the_rules_cannot_read_get_no_score(tmp_path):
    german = [("Welcher Fluss fließt durch die deutsche Hauptstadt?", "die Spree|der Rhein|die Elbe")]
    corpus = corpus_of(tmp_path, german, keep_all=True)
    verdicts = {"true": "Wahr", "false": "Falsch"}
    with pytest.raises(IncompleteError, match=r"cannot read the language de.*--judge"):
        run_of(tmp_path, corpus, lambda variant: verdicts.get(variant.answer, variant.answer))
    outcomes = {(reply.format, reply.outcome) for reply in Run(tmp_path / "run").responses()}
    assert outcomes == {("mcq", "correct"), ("tf", "error")}


@pytest.mark.parametrize("lang", LANGUAGES)
def test_no_test_instruction_is_a_training_instruction(lang):
    assert all(not {*texts["train"]} & {*texts["test"]} for texts in wording(lang).instructions.values())


@pytest.mark.parametrize("lang", LANGUAGES)
def test_the_format_only_control_is_in_the_language(lang):
    assert {variant.lang for variant in easy_variants([(lang, "tf"), (lang, "fib")], [], seed=0)} == {lang}


def test_no_code_outside_its_folder_holds_a_chinese_word():
    def has_chinese_string(path):
        tree = ast.parse(path.read_text())
        docstrings = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
        constants = (node for node in ast.walk(tree) if isinstance(node, ast.Constant) and node not in docstrings)
        return any(isinstance(node.value, str) and HAN.search(node.value) for node in constants)

    outside = [path for path in FOLDER.parent.rglob("*.py") if FOLDER / "zh" not in path.parents]
    assert [path.name for path in outside if HAN.search(path.read_text()) and has_chinese_string(path)] == []
