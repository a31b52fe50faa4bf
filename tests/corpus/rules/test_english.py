import pytest

from formatmix.languages import screening
from tests.corpus.rules.asking import quoted, reason, statements, written


@pytest.mark.parametrize(
    ("question", "options", "sentence"),
    [
        ("What is the capital of Peru?", "Lima|Quito", "The capital of Peru is ____."),
        ("What is 7 times 8?", "56|54", "7 times 8 is ____."),
        ("Which of the following is the capital of Peru?", "Lima|Quito", "The capital of Peru is ____."),
        ("Which is the largest ocean?", "the Pacific|the Atlantic", "The largest ocean is ____."),
        ("What are young goats called?", "kids|calves", "Young goats are called ____."),
        (
            "What is it called when ice turns to water?",
            "melting|freezing",
            "It is called ____ when ice turns to water.",
        ),
        ("What do you call a baby fox?", "kit|foal", "The name for a baby fox is ____."),
        ("What is glass mostly made of?", "sand|clay", "Glass is mostly made of ____."),
        ("What is rust a classic example of?", "oxidation|erosion", "Rust is a classic example of ____."),
        ("What is needed for a fire to burn?", "oxygen|argon", "____ is needed for a fire to burn."),
        ("What causes tides?", "gravity|wind", "____ causes tides."),
        ("What causes colds?", "viruses|worms", "____ cause colds."),
        ("Which organ produces bile?", "liver|heart", "The organ that produces bile is the ____."),
        ("What body parts filter the blood?", "kidneys|lungs", "The body parts that filter the blood are ____."),
        ("Which system fights germs?", "immune|nervous", "The system that fights germs is the ____ system."),
        ("Which metal has a reddish color?", "copper|zinc", "The metal that has a reddish color is ____."),
        ("What gas do leaves give off?", "oxygen|neon", "The gas that leaves give off is ____."),
        ("What do bees use to make honey?", "nectar|sap", "Bees use ____ to make honey."),
        ("What does a cow produce?", "milk|silk", "A cow produces ____."),
        ("What color is a ripe lemon?", "yellow|purple", "The color of a ripe lemon is ____."),
        ("In a hive, what do workers collect?", "pollen|sand", "In a hive, workers collect ____."),
        ("In which year did World War II end?", "1945|1918", "The year in which World War II ended is ____."),
        ("When did the Titanic sink?", "1912|1920", "The Titanic sank in ____."),
        ("Where do moles live?", "in tunnels|in trees", "Moles live ____."),
        ("Where is the Louvre?", "Paris|Rome", "The place where the Louvre is located is ____."),
        ("Who painted Guernica?", "Picasso|Monet", "____ painted Guernica."),
        ("How many legs does a spider have?", "eight|six", "The number of legs that a spider has is ____."),
        ("How many days are there in a week?", "7|5", "The number of days in a week is ____."),
        ("Frozen rain is called what?", "hail|dew", "Frozen rain is called ____."),
        ("Budding is what kind of reproduction?", "asexual|sexual", "Budding is ____ reproduction."),
        ("Worms have a complete what?", "digestive system|nervous system", "Worms have a complete ____."),
        ("Ice floats. it is less dense than what?", "water|air", "Ice floats. It is less dense than ____."),
    ],
)
def test_a_question_becomes_a_sentence_with_a_blank(question, options, sentence):
    assert written(question, options, "fib") == sentence


@pytest.mark.parametrize(
    ("stem", "options", "question", "sentence"),
    [
        ("The capital of France is", "Paris|Lyon", "The capital of France is what?", "The capital of France is ____."),
        ("Bread is made from:", "flour|sand", "Bread is made from what?", "Bread is made from ____."),
        ("Cows eat ( ).", "grass|meat", "Cows eat what?", "Cows eat ____."),
        ("Plants need light and this?", "water|salt", "Plants need light and what?", "Plants need light and ____."),
        (
            "_______ is the capital of Peru.",
            "Lima|Quito",
            "What is the capital of Peru?",
            "____ is the capital of Peru.",
        ),
        ("A tusk is found on an __.", "elephant|eagle", "A tusk is found on what?", "A tusk is found on a(n) ____."),
    ],
)
def test_a_stem_that_asks_nothing_gets_an_open_question(stem, options, question, sentence):
    assert (written(stem, options, "open"), written(stem, options, "fib")) == (question, sentence)


@pytest.mark.parametrize(
    ("question", "options", "true", "false"),
    [
        ("What do cows eat?", "grass|Meat.", "Cows eat grass.", "Cows eat meat."),
        ("What do cows eat?", "Grass.|Meat", "Cows eat grass.", "Cows eat meat."),
        ("What do cows eat?", "grass|tall grass|cows|meat", "Cows eat grass.", "Cows eat meat."),
        ("Quartz is a what?", "mineral|element", "Quartz is a mineral.", "Quartz is an element."),
        (
            "Bile is made in the what?",
            "the liver|a kidney",
            "Bile is made in the liver.",
            "Bile is made in the kidney.",
        ),
        ("What are made in marrow?", "cells|fat|nerves", "Cells are made in marrow.", "Nerves are made in marrow."),
        ("What carries genes?", "dna|ATP", "DNA carries genes.", "ATP carries genes."),
        ("What lights the day?", "the Sun|Sirius", "The Sun lights the day.", "Sirius lights the day."),
    ],
)
def test_only_the_claim_tells_true_from_false(question, options, true, false):
    assert statements(question, options) == {true: "true", false: "false"}


@pytest.mark.parametrize(
    ("question", "options", "why"),
    [
        ("Which of the following is a metal?", "iron|wood", screening.LEANS),
        ("Why is the sky blue?", "scattering|absorption", screening.MANY_ANSWERS),
        ("The Lees earn $26,300 a year. What is their federal income tax?", "$5,228|$2,650", screening.NEEDS_MATERIAL),
        ("What is their capital?", "Lima|Quito", screening.NEEDS_MATERIAL),
        ("Find (a) the area and (b) the volume.", "14, 18|12, 16", screening.SEVERAL_BLANKS),
        ("Which of the following is the largest planet?", "Mars|Mercury", screening.LEANS),
        ("Which expression equals 12?", "3 x 4|3 + 4", screening.MANY_ANSWERS),
        ("The rod has a length of 55 in.", "2 in.|3 in.", screening.NO_QUESTION),
        ("Which animal is a mammal?", "whale|shark", screening.LEANS),
        ("Which statement describes ice?", "cold water|hot gas", screening.LEANS),
        ("What is an example of a reptile?", "snake|frog", screening.LEANS),
        ("Metals include all of these EXCEPT", "wood|iron", screening.LEANS),
        ("What do cows eat?", "none of the above|grass", screening.OPTIONS_REFER),
        ("What do cows eat?", "I and II|II only", screening.OPTIONS_REFER),
        ("In the diagram, what is the top layer?", "soil|rock", screening.NEEDS_MATERIAL),
        ("Is ice cold?", "yes|no", screening.YES_OR_NO),
        ("What is a cloud?", "a mass of tiny drops of water in the air|smoke", screening.LONG_ANSWER),
        ("What does heat do to ice?", "it melts|it grows", screening.NOT_A_PHRASE),
        ("____ and ____ make salt.", "sodium|iron", screening.SEVERAL_BLANKS),
        ("What do cows eat?", "grass|Grass.", screening.NO_DISTRACTOR),
        ("What is the genotype of a carrier?", "Aa|AA|bb", "options differ only in letter case"),
        ("What do cheese lovers eat?", "cheese|rice", "the question contains its answer"),
    ],
)
def test_what_cannot_be_done_well_is_rejected(question, options, why):
    assert reason(question, options) == why


def test_a_language_without_rules_is_rejected():
    assert reason("Какой город столица Перу?", "Лима|Кито") == "no rules for the language"


def test_a_huge_stem_is_refused_before_any_parsing():
    assert reason("What is " + "the of, " * 50_000, "iron|wood") == screening.LONG_QUESTION


@pytest.mark.parametrize(
    ("question", "options"),
    [
        ("What stage does a frog lose its tail?", "metamorphosis|hatching"),
        ("A saw is best for doing what?", "cutting wood|boiling water"),
        ("Frozen rain is called known as what?", "hail|fog"),
        ("A cell wall marks what kind of cell?", "plant|animal"),
        ("Ribosomes read what?", "genetic code|secret code"),
        ("Which artery feeds the head?", "carotid|coronary|renal"),
        ("Soap is what kind of agent?", "emulsifying|drying"),
        ("What are the place where bones meet?", "joints|muscles"),
        ("At night, the size of what organ increases?", "pupil|lens"),
        ("Skin and what other thing make up the coat?", "hairs|claws"),
        ("A rise in what levels results in thirst?", "salt levels|air levels"),
        ("Ice turns to water at its what point?", "melting|boiling"),
        ("What is a baby cat is called?", "kitten|puppy"),
        ("Bats rely on what sense at night?", "hearing|smell"),
        ("The +1 state is the most stable for which group 13 element?", "Tl|Al"),
        ("In what country is the ferret popular?", "great britain|peru"),
        ("What country is ferret popular?", "great britain|peru"),
        ("What is present?", "oxygen|argon"),
        ("Compute the side of a square link. Length of the link = 55 in.", "2 in.|3 in."),
        ("A train runs east. " * 40 + "How far does it go?", "5 km|6 km"),
        ("Evaluate $\\log_8 2$.", "\\frac{1}{3}|3"),
    ],
)
def test_a_question_that_makes_no_sure_sentence_is_quoted_whole(question, options):
    assert quoted(question, options) == {"tf", "fib"}
    assert written(question, options, "open") == question
    assert written(question, options, "fib") == f'Question: "{question}"\nThe answer to this question is ____.'


def test_a_statement_that_makes_no_sure_question_keeps_its_gap():
    stem, options = "Die-cutting was invented by", "Ada Byron|Tom Paine"
    assert quoted(stem, options) == {"open"}
    assert written(stem, options, "open") == '"Die-cutting was invented by [?]."\nWhat does [?] stand for in this text?'
    assert statements(stem, options)["Die-cutting was invented by Tom Paine."] == "false"


@pytest.mark.parametrize(
    ("stem", "question"),
    [
        ("Blood leaves through which of the following vessels?", "Blood leaves through which vessel?"),
        (
            "He is pale. Which of the following is the most likely diagnosis?",
            "He is pale. What is the most likely diagnosis?",
        ),
        ("Which of the following terms refers to thick paint?", "Which term refers to thick paint?"),
    ],
)
def test_a_choice_that_names_one_thing_is_asked_without_its_options(stem, question):
    assert written(stem, "anemia|aorta", "open") == question


def test_capitals_stay_as_the_source_has_them():
    asked = "The Sure-grip Shoe Co. wishes to sell boots. What is the price of a boot?"
    assert written(asked, "$5|$6", "fib") == "The Sure-grip Shoe Co. wishes to sell boots. The price of a boot is ____."
    made = statements("What explains induction?", "Faraday's law|Current law|Heat law")
    assert any("Faraday's law" in statement for statement in made)
    assert not any("faraday" in statement for statement in made)


def test_an_option_that_refers_to_the_others_is_never_claimed():
    assert set(statements("What do cows eat?", "grass|meat|none of the above")) == {"Cows eat grass.", "Cows eat meat."}


def test_a_name_after_an_article_keeps_every_option_in_capitals():
    made = statements(
        "Ending segregation kept the promises of which period?", "Reconstruction|The New Deal|The Gilded Age"
    )
    assert not any("reconstruction" in statement for statement in made)


def test_a_statement_that_begins_with_its_claim_begins_with_a_capital():
    question = "____ locate morality beyond reason; they stress a 'moral impulse' towards others."
    assert all(statement[0].isupper() for statement in statements(question, "Postmodern ethics|Virtue ethics"))


def test_a_definition_in_many_words_has_no_single_answer():
    options = "resource misallocation due to inflation|fewer choices due to inflation"
    assert reason('The term "menu costs" refers to', options) == "has no single answer without its options"
