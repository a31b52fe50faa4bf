"""Why a model is inconsistent: the gap between pass@k and pass^k, split among its causes.

`attribution.py` does the splitting, with the evidence that `biases.py`, `luck.py` and `suspect_items.py` find.
`findings.py` puts the result into figures and words. `docs/method.md` defines each cause.
"""
