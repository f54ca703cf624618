"""Model counting, beside Ganak and tididi-cnf. Prints a Markdown table.

Each counter has a process of its own for each instance, and its seconds leave out start-up and
reading the file. The peers use one core. All 47 instances take about ten minutes: name some to run
only those. `--questions` compares the count with the first lower bound, all marginals and drawing
rows instead, in this process.
"""

import argparse
import gzip
import json
import logging
import math
import subprocess
import sys
import time
from importlib import import_module
from statistics import median

import psutil
from harness import DATA, geometric_mean, print_header, print_row, references, run_command

import procnet
from procnet.formats.dimacs import _Cnf

PEERS = {"ganak": "pyganak", "tididi": "tididi_cnf"}
CLOSED = ("exact", "tolerance")
SLACK = 1e-6
"""The references are given to eight decimals, and the peers take their weights as floats."""


def count_by_peer(peer, path):
    """Print the log10 of the count, and the seconds of processor time that it took."""
    with gzip.open(path, "rt") as file:
        cnf = _Cnf(file.read())
    clauses, library = [[*set(clause)] for clause in cnf.clauses], import_module(PEERS[peer])
    clauses = [clause for clause in clauses if len(set(map(abs, clause))) == len(clause)]
    weighted = range(1, cnf.count + 1) if cnf.cachet else {*map(abs, cnf.weights)}
    default = 0.5 if cnf.cachet else 1
    weights = {at: float(cnf.weights.get(at, default)) for each in weighted for at in (each, -each)}
    print("ready", flush=True)
    start = time.process_time()
    if peer == "tididi":
        keywords = {"mode": "wmc", "weights": weights} if weights else {"mode": "mc"}
        count = library.count(clauses, num_vars=cnf.count, **keywords).count
    else:
        counter = library.WeightedCounter() if weights else library.Counter()
        counter.new_vars(cnf.count)
        counter.add_clauses(clauses)
        for literal, weight in weights.items():
            counter.set_lit_weight(literal, weight)
        count = counter.count()
    print(json.dumps([math.log10(count) if count else -math.inf, time.process_time() - start]))


def peer_seconds(peer, path, truth, seconds):
    """None unless it finds the count in time. One that underflows to 0 passes."""
    command = [sys.executable, __file__, "--as-peer", peer, str(path)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        process.stdout.readline()
        # The limit is on processor time, so that a busy machine is no handicap.
        watched, ready = psutil.Process(process.pid), None
        while process.poll() is None:
            used = sum(watched.cpu_times()[:2])
            if used - (ready := ready or used) > seconds:
                process.kill()
            time.sleep(0.02)
        if process.returncode:
            return None
        log10, used = json.loads(process.stdout.read().splitlines()[-1])
    is_right = log10 == truth or abs(log10 - truth) < 1e-4 or truth < -308
    return used if is_right and used <= seconds else None


def own_seconds(path, truth, seconds, threads):
    """None unless the interval closes. It must hold the truth in any case."""
    options = ["--time", seconds, "--tol", 0.01, "--memory", "4GB", "--threads", threads]
    answer = run_command("prob", path, *options).answers[-1]
    lower, upper = (answer["log10"][end] for end in ("lower", "upper"))  # Infinity is null.
    lower = -math.inf if lower is None else lower
    upper = upper if upper is not None else -math.inf if answer["exact"] else math.inf
    assert lower - SLACK <= truth <= upper + SLACK, (path, answer)
    return answer["seconds"] if answer["stop"] in CLOSED else None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="parts of the names of the instances to run")
    parser.add_argument("--time", type=float, default=10)
    parser.add_argument("--threads", type=int, nargs="*", default=[2, 1], help="procnet's runs")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=[*PEERS])
    parser.add_argument("--questions", action="store_true")
    parser.add_argument("--as-peer", choices=PEERS, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.as_peer:
        count_by_peer(arguments.as_peer, *arguments.names)
    elif arguments.questions:
        compare_questions(arguments)
    else:
        compare(arguments)


def instances(names):
    for name, row in references("counting").items():
        if not names or any(part in name for part in names):
            yield name, DATA / "counting" / f"{name}.cnf.gz", float(row["log10"])


def compare_questions(arguments):
    logging.disable(logging.WARNING)  # Many of the files miscount their clauses.
    budget, ratios = {"time": arguments.time, "memory": "4GB"}, []
    columns = "first lower bound", "count", "all marginals", "ratio", "1,000 rows", "worth"
    print_header("instance", *columns, title="Seconds for each question")
    for name, path, truth in instances(arguments.names):
        if truth == -math.inf:
            continue
        network = procnet.load(path)
        answers = list(procnet.start_probability(network, tol=0.01, **budget))
        first = next((each.seconds for each in answers if each.log10.lower > -math.inf), math.inf)
        cells = [f"{first:.3f}", "", "", ""]
        if answers[-1].stop in CLOSED:
            marginals = procnet.query(network, tol=0.01, **budget)
            seconds = marginals.seconds if marginals.stop in CLOSED else math.inf
            ratios.append(seconds / answers[-1].seconds)
            cells[1:] = f"{answers[-1].seconds:.3f}", f"{seconds:.3f}", f"{ratios[-1]:.1f}"
        start = time.perf_counter()
        try:
            worth = procnet.sample(network, 1000, **budget).notes.get("effective_samples")
            cells += f"{time.perf_counter() - start:.2f}", f"{worth:.0f}" if worth else "exact"
        except procnet.InputError:
            cells += "", "none"
        print_row(name, *cells)
    within = sum(ratio <= 3 for ratio in ratios)
    print(
        f"\nThe median ratio is {median(ratios):.1f}, and {within} of {len(ratios)} are within 3."
    )


def compare(arguments):
    own = {f"procnet on {threads}": threads for threads in arguments.threads}
    columns = {name: [] for name in [*own, *arguments.peers]}
    print_header("instance", *columns, title=f"Seconds to close, within {arguments.time:g}")
    for name, path, truth in instances(arguments.names):
        task = path, truth, arguments.time
        for column, times in columns.items():
            times.append(
                own_seconds(*task, own[column]) if column in own else peer_seconds(column, *task)
            )
        print_row(name, *("" if at[-1] is None else f"{at[-1]:.3f}" for at in columns.values()))
    print_row("closed", *(len(times) - times.count(None) for times in columns.values()))
    for peer in arguments.peers:
        ratios = [
            [
                theirs / ours
                for ours, theirs in zip(times, columns[peer], strict=True)
                if ours and theirs
            ]
            for times in columns.values()
        ]
        print_row(f"times as fast as {peer}", *(f"{geometric_mean(each):.1f}" for each in ratios))


if __name__ == "__main__":
    main()
