"""One self-contained page about runs: the finding, its figures and tables, and every item across its formats."""
