"""`formatmix gate`."""

import json as json_module
from pathlib import Path

from formatmix.cli.compare import announce
from formatmix.cli.flags import with_flags
from formatmix.cli.session import SessionFlags, open_session
from formatmix.regression.gate import GateSettings, StoppingGate
from formatmix.storage.folders import Run


@with_flags
def command(
    base: Path, /, *, model: str, out: Path, json: bool = False, settings: GateSettings, flags: SessionFlags
) -> int:
    """Ask a model a base run's items in a seeded order, and stop once the verdict is settled.

    It exits 0 if the model is shown to be no worse, 1 if pass^4 or any format is shown to be worse, and 3 if it cannot
    tell. The model is asked and graded as the base was. --dry-run gives the cost of asking every item.

    Parameters
    ----------
    base
        A finished run that `eval` wrote.
    model
        A hub id, a folder of weights or an adapter, NAME@URL, or a name in formatmix.toml.
    out
        The folder for the run of the items that were asked.
    json
        Print JSON.
    """
    with open_session(flags) as session:
        gate = StoppingGate.of(Run(base), model, settings, session)
        if flags.dry_run:
            gate.evaluation.expect(gate.questions)
            return 0
        result = gate.run(out)
    summary = (
        f"Asked {result['items_asked']:,} of {result['items']:,} items, in {result['prompts_asked']:,} prompts."
        f" On those, {result['statistic']} changed by {100 * result['change']:+.1f} points."
    )
    print(json_module.dumps(result, indent=2, ensure_ascii=False) if json else summary, flush=True)
    return announce(result)
