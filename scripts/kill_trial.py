"""Kill a saving run at random moments, and check that it always resumes.

After each SIGKILL the file must load, with bounds that are true and no looser than those of the
save before. Each chain of sittings must end at the answer of a run that was left alone. The first
sitting is ended by Ctrl-C, and its file must hold the very answer that it printed.
"""

import argparse
import itertools
import json
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import procnet
from procnet.queries.resume import start_resume

OPTIONS = ["--time", "3600", "--threads", "1", "--tol", "0", "--method", "exact", "--json"]


def grid(side):
    """Its weights are flat enough that only exact elimination closes it."""
    rng, factors = np.random.default_rng(0), []
    for one, other in itertools.product(range(side), range(side - 1)):
        for pair in ([(one, other), (one, other + 1)], [(other, one), (other + 1, one)]):
            names = [str(row * side + column) for row, column in pair]
            factors.append(procnet.Factor(names, rng.uniform(0.05, 1, (2, 2))))
    return procnet.MarkovNetwork({str(cell): 2 for cell in range(side * side)}, factors)


def bounds(answer):
    """The lower and the upper bounds on log10 Z and on every marginal."""
    each = [answer.log10_evidence, *answer.values()]
    return np.hstack([at.lower for at in each]), np.hstack([at.upper for at in each])


def stamp(path):
    return path.exists() and (path.stat().st_ino, path.stat().st_mtime_ns)


def sitting(words, path, saves, delay, how):
    """Signal a command some time after it has saved so many times. Return its status and output."""
    command = [sys.executable, "-m", "procnet", *map(str, words), *OPTIONS]
    seen = stamp(path)
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        while saves and process.poll() is None:
            time.sleep(0.002)
            if (now := stamp(path)) != seen:
                seen, saves = now, saves - 1
        time.sleep(delay)
        process.send_signal(how)
        printed = process.stdout.read()
    return process.returncode, printed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--side", type=int, default=24, help="of the grid that is the model")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    rng, network = np.random.default_rng(given.seed), grid(given.side)
    least, most = bounds(procnet.query(network, time=3600, tol=0, method="exact"))
    kills = chains = advanced = 0
    with tempfile.TemporaryDirectory() as folder:
        model, path = Path(folder, "grid.uai"), Path(folder, "grid.run")
        procnet.save(network, model)
        status, printed = sitting(["query", model, "--save", path], path, 2, 0.05, signal.SIGINT)
        saved = start_resume(path, save=None).answer
        assert status == 130 or saved.exact, status
        assert json.loads(printed)["marginals"] == saved.to_dict()["marginals"]
        while kills < given.kills:
            if saved.exact:
                path.unlink()
            words = ["resume", path] if path.exists() else ["query", model, "--save", path]
            before = bounds(saved) if path.exists() else (-np.inf, np.inf)
            status, _ = sitting(
                words, path, rng.integers(1, 4), rng.uniform(0, 0.3), signal.SIGKILL
            )
            assert status in (0, -signal.SIGKILL), status
            saved = start_resume(path, save=None).answer
            kills += status != 0
            if kills == given.kills:
                saved = procnet.resume(path, time=3600)
            lower, upper = bounds(saved)
            assert (lower <= most).all() and (least <= upper).all(), "a bound is false"
            assert (before[0] <= lower).all() and (upper <= before[1]).all(), "a bound is looser"
            assert not saved.exact or (upper - lower < 1e-8).all(), "the answer differs"
            chains, advanced = chains + saved.exact, advanced + (lower > before[0]).any()
        assert saved.exact
    print("| kills | sittings that raised a bound | runs finished | false or looser bounds |")
    print(f"|---|---|---|---|\n| {kills} | {advanced} | {chains} | 0 |")


if __name__ == "__main__":
    main()
