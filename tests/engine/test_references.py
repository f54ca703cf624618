"""Public models against their published answers."""

import csv
import json

import numpy as np
import pytest

import procnet

WORK = {"max_minterms": 10**8, "memory": "3GB"}


def models(folder):
    with (folder / "reference.tsv").open() as file:
        for row in csv.DictReader(file, delimiter="\t"):
            network = procnet.load(folder / f"{row['model']}.uai.gz")
            yield row, network, procnet.load_evidence(folder / f"{row['model']}.evid", network)


def test_bnlearn(data):
    paths = sorted((data / "bnlearn").glob("*.json"))
    assert len(paths) == 24
    for path in paths:
        reference, network = json.loads(path.read_text()), procnet.load(path.with_suffix(".bif.gz"))
        answer = procnet.query(network, evidence=reference["evidence"])
        assert answer.log10_evidence.estimate == pytest.approx(
            reference["log10_evidence"], abs=1e-6
        )
        for name, expected in reference["marginals"].items():
            assert np.abs(answer[name].estimate - expected).max() < 1e-6, (path.name, name)


def test_uai2006(data):
    for row, network, evidence in models(data / "uai2006"):
        answer = procnet.probability(network, evidence=evidence)
        assert answer.log10.estimate == pytest.approx(float(row["log10_z"]), abs=1e-6), row


def test_uai2014_closes_around_its_references(data):
    for row, network, evidence in models(data / "uai2014"):
        truth = float(row["log10_z"])
        for answer in procnet.start_probability(network, evidence=evidence, tol=0.01, **WORK):
            slack = 5.1e-6 * abs(truth)
            assert answer.log10.lower - slack <= truth <= answer.log10.upper + slack, row
        assert answer.stop in ("exact", "tolerance"), row


@pytest.mark.parametrize("name", ["Grids_18", "Promedus_19"])
def test_minterms_close_z_and_all_marginals(data, name):
    network = procnet.load(data / "uai2014" / f"{name}.uai.gz")
    evidence = procnet.load_evidence(data / "uai2014" / f"{name}.evid", network)
    options = {"method": "minterms", "guide": 524288, "tol": 0.01, **WORK}
    answer = procnet.probability(network, evidence=evidence, **options)
    assert answer.stop == "tolerance" and answer.minterms > 1000
    numbers = np.array((data / "uai2014" / f"{name}.MAR").read_text().split()[2:], float)
    truths = numbers.reshape(-1, 3)[:, 1:]
    for answer in procnet.start(network, evidence=evidence, **options):
        for variable, marginal in answer.items():
            truth = truths[int(variable)]
            assert (marginal.lower - 1e-6 <= truth).all() and (truth <= marginal.upper + 1e-6).all()
    assert answer.stop in ("exact", "tolerance")


def test_hard_models_overlap_their_intervals(data):
    for row, network, evidence in models(data / "hard"):
        for answer in procnet.start_probability(network, evidence=evidence, max_minterms=300_000):
            assert answer.log10.lower <= float(row["log10_z_at_most"]) + 1e-4, row
            assert answer.log10.upper >= float(row["log10_z_at_least"]) - 1e-4, row
