"""Model-written replies in French, and in languages that have no folder."""

import pytest

from formatmix.grading import files
from formatmix.grading.rules import grade_by_rules
from formatmix.grading.task import Task


def ask(question, answer, *distractors):
    return Task("open", question, answer, distractors=distractors)


SEINE = ask("Quel fleuve traverse Paris ?", "la Seine", "la Loire", "le Rhône")
CHOICE = Task("mcq", "Quel fleuve traverse Paris ?", "B", ("la Loire", "la Seine", "le Rhône", "la Garonne"))
TRUE = Task("tf", "La Seine est un fleuve.", "true")
FALSE = Task("tf", "Lyon est la capitale de la France.", "false")

# Each task with replies that earn credit, and replies that do not.
KINDS = {
    "verdicts": [
        (TRUE, ["Vrai", "VRAI.", "C'est vrai.", "Oui", "V", "Cette affirmation est vraie.", "Ce n'est pas faux.",
                "Réponse : vrai", "Exact, elle se jette dans la Manche.", "True", "Vrai ou faux ? Vrai."],
         ["Faux", "Ce n'est pas vrai.", "Non.", "Vrai ou faux", "Ça dépend.", "Je ne sais pas.",
          "Vrai. Non, pardon, faux."]),
        (FALSE, ["Faux", "Non, c'est Paris.", "Ce n'est pas vrai.", "L'affirmation est fausse, car c'est Paris.",
                 "Pas du tout.", "C'est inexact.", "Faux : il s'agit de Paris.", "Oui, c'est faux.",
                 "Lyon n'est pas la capitale de la France.", "Ce n'est pas du tout vrai."],
         ["Vrai", "Ce n'est pas faux.", "Lyon est la capitale de la France."])],
    "letters": [(CHOICE,
        ["B", "C'est B.", "La réponse est B.", "D'après moi, B.", "À mon avis, c'est la Seine.", "Réponse : B",
         "Ce n'est pas A, c'est B.", "A est fausse ; B est correcte.", "Il y a un seul fleuve : B.",
         "Je choisis la B."],
        ["Ce n'est pas B.", "B ou C", "Ni A ni B.", "C'est difficile.", "A est la bonne réponse.", "B et D"])],
    "negation": [(SEINE,
        ["La Seine", "Seine", "C'est la Seine.", "Il s'agit de la Seine.", "Ce n'est pas la Loire, c'est la Seine.",
         "La Seine, et non la Loire.", "The Seine."],
        ["Ce n'est pas la Seine", "Ce n’est pas la Seine, mais la Marne.", "Pas la Seine.", "La Loire, pas la Seine.",
         "La Seine ne traverse pas Paris.", "Je ne pense pas que ce soit la Seine.", "Il ne s'agit pas de la Seine.",
         "La Marne plutôt que la Seine.", "Ni la Seine ni la Loire.", "La Seine ou la Marne", "Tout sauf la Seine"])],
    "a negated passive": [(ask("Qui a écrit Germinal ?", "Émile Zola"),
        ["Germinal a été écrit par Émile Zola.", "Zola"], ["Germinal n'a pas été écrit par Émile Zola."])],
    "decimal commas": [
        (ask("Combien font 7 divisé par 2 ?", "3,5"),
         ["3,5", "3.5", "3,50", "Cela fait 3,5.", "trois virgule cinq", "7/2"],
         ["35", "3", "5", "3,05", "Ce n'est pas 3,5."]),
        (ask("Quelle est sa longueur ?", "1 500 m"), ["1,5 km", "1,500 km", "1500 mètres", "mille cinq cents mètres"],
         ["1,500 m", "plus de 1 500 m"]),
        (ask("Quel est son prix ?", "1250,75 €"), ["1.250,75 €", "1 250,75 euros"], ["1,25 €"])],
    "number words": [
        (ask("Quel est le total ?", "91"), ["quatre-vingt-onze"], ["quatre-vingts", "onze"]),
        (ask("Quel est le total ?", "21"), ["vingt et un", "Vingt-et-un."], ["vingt", "un"]),
        (ask("Combien de lunes a la Terre ?", "1"), ["Une.", "Une seule."], ["Une bonne dizaine.", "Deux"]),
        (ask("Quelle part est-ce ?", "25 %"), ["vingt-cinq pour cent", "0,25", "un quart"], ["trois quarts"]),
        (ask("Quelle est sa population ?", "2 500 000"), ["2,5 millions"], ["2,5 milliards"])],
    "dates": [(ask("Quelle est la date de la prise de la Bastille ?", "le 14 juillet 1789"),
        ["14 juillet 1789", "Le 14/07/1789."], ["Le 14 juin 1789", "le 4 juillet 1789"])],
    "words that are English too": [
        (ask("Quel métal est jaune ?", "l'or", "le fer"), ["Or", "C'est l'or."], ["L'argent"]),
        (ask("Quelle planète est rouge ?", "Mars"), ["C'est Mars."], ["Vénus"]),
        (ask("Quelle boisson est une infusion ?", "le thé"), ["Du thé."], ["Le café"])],
}  # fmt: skip


@pytest.mark.parametrize("kind", KINDS)
def test_right_replies_earn_credit_and_wrong_ones_do_not(kind):
    wrongly_graded = [
        (reply, grade.reason)
        for task, right, wrong in KINDS[kind]
        for reply in right + wrong
        if ((grade := grade_by_rules(task, reply)).outcome == "correct") != (reply in right)
    ]
    assert wrongly_graded == []


@pytest.mark.parametrize(
    ("task", "reply"),
    [(TRUE, "Vrai"), (CHOICE, "La réponse est B."), (SEINE, "C'est la Seine. J'espère que cela vous aide !")],
)
def test_a_plain_french_answer_is_certain(task, reply):
    grade = grade_by_rules(task, reply)
    assert (grade.outcome, grade.sure) == ("correct", True)


def test_a_line_may_give_its_language_and_a_french_gold_verdict():
    lines = [
        {"format": "tf", "question": "2 + 2 = 5", "answer": "Faux", "response": "Faux"},
        {"format": "open", "question": "7 / 2 ?", "answer": "3.5", "response": "3,5", "lang": "fr-CA"},
    ]
    assert [line["outcome"] for line in files.grade(lines, judges=["none"])] == ["correct", "correct"]


def test_french_leaves_an_english_number_alone():
    task = ask("How many live in La Ville du Bois?", "1500")
    assert grade_by_rules(task, "1,500").outcome == "correct"
    assert grade_by_rules(Task("open", "3000 / 2 ?", "1500", lang="fr"), "1,500").outcome == "incorrect"


@pytest.mark.parametrize(
    ("task", "reply"),
    [
        (Task("tf", "Berlin liegt an der Spree.", "true", lang="de"), "Wahr"),
        (Task("open", "Welcher Fluss fließt durch Berlin und mündet in die Havel?", "Spree"), "Nicht die Spree"),
        (Task("open", "¿Qué río pasa por Sevilla?", "el Guadalquivir", lang="es"), "No es el Guadalquivir"),
        (Task("mcq", "Какая река длиннее?", "A", ("Волга", "Нева"), lang="ru"), "Не A"),
    ],
)
def test_a_reply_in_a_language_without_a_folder_gets_no_guess(task, reply):
    grade = grade_by_rules(task, reply)
    assert (grade.outcome, grade.sure, grade.is_readable) == ("no_answer", False, False)


@pytest.mark.parametrize(
    ("task", "reply", "outcome"),
    [
        (Task("tf", "Berlin liegt an der Spree.", "true", lang="de"), "True", "correct"),
        (Task("open", "Welcher Fluss?", "die Spree", lang="de"), "Die Spree.", "correct"),
        (Task("open", "Welcher Fluss?", "die Spree", lang="de"), "It is not die Spree.", "incorrect"),
        (Task("mcq", "Какая река длиннее?", "A", ("Волга", "Нева"), lang="ru"), "B", "incorrect"),
    ],
)
def test_what_needs_no_word_of_the_language_is_still_graded(task, reply, outcome):
    grade = grade_by_rules(task, reply)
    assert (grade.outcome, grade.is_readable) == (outcome, True)
