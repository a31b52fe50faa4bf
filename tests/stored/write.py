"""Store what a release writes, for `tests/storage/test_releases.py`. Run it once for each release:

    python -m tests.stored.write COMMIT

It runs that commit's own code on model-written items, with a scripted server and a tiny random model. The model lies
in a hub cache, so that no stored file names a folder of this machine. The labels of the audit are scripted too.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.scripted_server import ScriptedServer

STORED = Path(__file__).parent
MODEL = "example/tiny"
CAPITALS = {"Peru": "Lima", "Kenya": "Nairobi", "Norway": "Oslo", "Egypt": "Cairo", "Cuba": "Havana"}

# It runs under the release, whose log of labels is private to it.
_LABEL = """
import json, pathlib
from formatmix.auditing import labels
folder = pathlib.Path("run/audit")
for place, line in enumerate((folder / "sample.jsonl").read_text().splitlines()):
    case = json.loads(line)
    label = labels.Label(variant_id=case["variant"]["id"], checker="script", verdict="correct" if place else "bad")
    if hasattr(labels, "LabelLog"):
        from formatmix.auditing.sample import Case
        labels.LabelLog(folder, {}).save(label, Case(**case))
    else:
        labels.append_label(folder / labels.LABELS, label)
"""


def write_bank(folder, countries):
    folder.mkdir(parents=True)
    cities = list(CAPITALS.values())
    rows = (
        {"question": f"What is the capital of {name}?", "options": cities, "answer": CAPITALS[name]}
        for name in countries
    )
    (folder / "capitals.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


def write_hub():
    """The model is the same for every release, so it is made only once."""
    from tests.tiny_models import save_tiny_model

    repository, commit = STORED / "hub" / f"models--{MODEL.replace('/', '--')}", "0" * 40
    if not repository.exists():
        sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "head_dim": 2}
        save_tiny_model(repository / "snapshots" / commit, tie_word_embeddings=True, **sizes)
        (repository / "refs").mkdir()
        (repository / "refs" / "main").write_text(commit)


def reply(model, prompt):
    if "\nA. " in prompt:
        return "A"
    return "True" if "true" in prompt.lower() else "Cairo"


def main(commit):
    write_hub()
    out = STORED / commit
    for name, countries in {
        "easy": ["Peru", "Kenya"],
        "exam": ["Norway", "Egypt"],
        "copy": ["Norway", "Egypt"],
    }.items():
        write_bank(out / name, countries)
    with tempfile.TemporaryDirectory() as scratch, ScriptedServer(reply) as server:
        archive = subprocess.run(["git", "archive", commit, "src"], check=True, capture_output=True).stdout
        subprocess.run(["tar", "-x", "-C", scratch], input=archive, check=True)
        hub = shutil.copytree(STORED / "hub", Path(scratch, "hub"))
        environment = {"PYTHONPATH": f"{scratch}/src", "FORMATMIX_CACHE": "cache", "HF_HUB_CACHE": str(hub)}

        def python(*arguments):
            env = os.environ | environment | {"HF_HUB_OFFLINE": "1"}
            return subprocess.run([sys.executable, *arguments], cwd=out, env=env, check=True, stdout=subprocess.PIPE)

        def formatmix(line):
            return python("-m", "formatmix", *line.split()).stdout.decode()

        formatmix("build easy --test exam --seed 3 --out corpus")
        formatmix(f"eval corpus --model {server.spec('scripted')} --out run")
        formatmix(f"eval exam --as-is --model {server.spec('scripted')} --out run-as-is")
        formatmix("build easy --test copy --seed 3 --out corpus-of-copy")
        formatmix(f"eval corpus-of-copy --model {server.spec('other')} --out run-of-copy")
        shutil.rmtree(out / "corpus-of-copy")
        formatmix("mix corpus --strategy full --paraphrases 1 --out mix")
        formatmix("export mix --to trl --out export")
        python("-c", "import formatmix; formatmix.audit('run', size=4)")
        python("-c", _LABEL)
        formatmix("audit run --corpus corpus --drop clean")

        study = f"run easy --test exam --model {MODEL} --arms full --paraphrases 1 --rank 1 --max-tokens 2"
        if "--guard-limit" in formatmix("run --help"):
            study += " --judge none --targets gold --guard-limit 2 --guard-max-tokens 4"
        formatmix(f"{study} --dtype float32 --out study")
    # The page is large, and no command reads it.
    (out / "study" / "report.html").unlink()
    shutil.rmtree(out / "copy")
    for lock in (out / "cache" / "replies.asking", out / "run" / "audit" / ".labels.lock"):
        lock.unlink(missing_ok=True)


if __name__ == "__main__":
    main(sys.argv[1])
