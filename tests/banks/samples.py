"""A bank of two items, and what every way of saving it must read as."""

from formatmix.banks import Layout, read_items

HEADER = ["question", "A", "B", "C", "D", "answer"]
ROWS = [
    ["Which drink, if any, is café au lait without?", "Milk", "None", "Coffee", "Water", "B"],
    ["Which planet is red?", "Venus", "Earth", "Saturn", "Mars", "D"],
]
CSV = (
    "question,A,B,C,D,answer\n"
    '"Which drink, if any, is café au lait without?",Milk,None,Coffee,Water,B\n'
    "Which planet is red?,Venus,Earth,Saturn,Mars,D\n"
)
RECORDS = [{"question": row[0], "options": row[1:5], "answer": row[5]} for row in ROWS]
EXPECTED = [(row[0], tuple(row[1:5]), row[5]) for row in ROWS]


def read(path, **flags):
    return read_items([path], Layout(**flags))


def content(path, **flags):
    """Each item's question, options and answer, from a file that has no bad record."""
    bank = read(path, **flags)
    assert bank.faults == []
    return [(item.question, item.options, item.answer) for item in bank.items]
