"""The samplers: their speed beside pyAgrum's, and their error against time beside the engine's.

python scripts/bench_sampling.py [speed] [error]
"""

import sys
import time

import numpy as np
import pyagrum
from harness import DATA, print_header, print_row

import procnet

NETWORKS = ("alarm", "andes", "munin")
PEERS = {
    "forward": pyagrum.MonteCarloSampling,
    "rejection": pyagrum.MonteCarloSampling,
    "weighting": pyagrum.WeightedSampling,
    "gibbs": pyagrum.GibbsSampling,
}
TIMES = (0.03, 0.3, 2.0)


def load(name: str) -> procnet.BayesianNetwork:
    return procnet.load(DATA / "bnlearn" / f"{name}.bif.gz")


def findings(network: procnet.BayesianNetwork, log10: float, likely: bool) -> dict[str, str]:
    """Leaves in their likeliest or rarest state, until P(evidence) is below 10 ** log10."""
    parents = {name for node in network.nodes for name in node.parents}
    evidence: dict[str, str] = {}
    for name in np.random.default_rng(0).permutation(sorted({*network.names} - parents)).tolist():
        answer = procnet.query(network, name, evidence)
        if answer.log10_evidence.estimate < log10:
            break
        chances = answer[name].estimate
        state = chances.argmax() if likely else np.where(chances > 1e-3, chances, 2).argmin()
        evidence[name] = network[name].states[state]
    return evidence


def our_rate(network: procnet.Network, evidence: dict[str, str], method: str) -> float:
    procnet.query(network, None, evidence, method=method, max_minterms=100)
    start = time.process_time()
    notes = procnet.query(network, None, evidence, method=method, time=1, threads=1).notes
    seconds = time.process_time() - start
    return notes.get("accepted", notes["samples"]) / seconds


def their_rate(model: pyagrum.BayesNet, evidence: dict[str, str], method: str) -> float:
    sampler = PEERS[method](model)
    sampler.setEvidence(evidence)
    sampler.setEpsilon(1e-300)
    sampler.setMinEpsilonRate(1e-300)
    sampler.setMaxTime(1.0)
    if method == "gibbs":
        sampler.setBurnIn(0)
        sampler.setNbrDrawnVar(model.size() - len(evidence))
    start = time.process_time()
    sampler.makeInference()
    return sampler.nbrIterations() / (time.process_time() - start)


def speed() -> None:
    title = (
        "Accepted samples per CPU second, on one thread. Forward has no evidence, and the others"
        " have likely evidence. A Gibbs sample is a whole sweep."
    )
    print(f"\n{title}\n")
    print_header("Network", "Sampler", "procnet", f"pyAgrum {pyagrum.__version__}", "Ratio")
    for name in NETWORKS:
        network = load(name)
        model, likely = procnet.to_pyagrum(network), findings(network, -0.5, True)
        for method in PEERS:
            evidence = {} if method == "forward" else likely
            ours, theirs = our_rate(network, evidence, method), their_rate(model, evidence, method)
            print_row(name, method, f"{ours:,.0f}", f"{theirs:,.0f}", f"{ours / theirs:,.0f}")


def error_of(answer: procnet.Posterior, truth: procnet.Posterior) -> str:
    if any(marginal.estimate is None for marginal in answer.values()):
        return "none"
    worst = max(abs(answer[name].estimate - truth[name].estimate).max() for name in truth)
    return "exact" if answer.exact else f"{worst:.1g}" + " !" * ("warning" in answer.notes)


def error() -> None:
    title = (
        "The largest error in any marginal, on every core. With ! the method warned of it, and"
        " with none it gave no estimate."
    )
    print(f"\n{title}\n")
    print_header("Network", "P(evidence)", "Seconds", *PEERS, "bp", "auto")
    methods = (*PEERS, "bp", "auto")
    for name in NETWORKS:
        network = load(name)
        for evidence in (findings(network, -0.5, True), findings(network, -8, False)):
            truth = procnet.query(network, None, evidence, method="exact", time=60)
            assert truth.exact
            for method in methods:
                procnet.query(network, None, evidence, method=method, max_minterms=100)
            for seconds in TIMES:
                fresh = network.constrained()  # A copy, for which no plan is cached.
                answers = (
                    procnet.query(fresh, None, evidence, method=at, time=seconds) for at in methods
                )
                chance = f"{10**truth.log10_evidence.estimate:.1g}"
                print_row(name, chance, seconds, *(error_of(answer, truth) for answer in answers))


if __name__ == "__main__":
    for part in sys.argv[1:] or ["speed", "error"]:
        {"speed": speed, "error": error}[part]()
