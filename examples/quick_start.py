"""The stages one by one, from Python: python examples/quick_start.py BANK FOLDER [MODEL]"""

import sys
from pathlib import Path

import formatmix

bank, work = sys.argv[1], Path(sys.argv[2])
model = sys.argv[3] if len(sys.argv) > 3 else "HuggingFaceTB/SmolLM2-135M-Instruct"

corpus = formatmix.build(bank, work / "corpus", test_fraction=0.3)
base = formatmix.evaluate(corpus, model, work / "base", max_tokens=32)
print("pass^4 of the base model:", base.metrics["pass_all"])

mix = formatmix.mix(corpus, "random", work / "mix", model=model, paraphrases=1, max_tokens=32)
adapter = formatmix.train(mix, model, work / "adapter", recipe=formatmix.Recipe(epochs=2))
tuned = formatmix.evaluate(corpus, adapter, work / "tuned", max_tokens=32)

change = formatmix.compare([base, tuned])["pairs"][0]["pass_all"]
print(f"change: {change['value']:+.1%}, {'significant' if change['clear'] else 'not significant'}")
print(formatmix.report([base, tuned], work / "report.html"))
