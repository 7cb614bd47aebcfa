import json

import numpy as np
import pytest
from helpers import write_jsonl

from amr_cli.evaluation import metrics

pytestmark = pytest.mark.bundled_model


@pytest.fixture
def official(shared):
    return (
        shared / "castella" / "castella_val_release.jsonl",
        shared / "oracles" / "castella_val_predictions.jsonl",
    )


def query(qid, spans):
    return {"qid": qid, "query": "a", "vid": f"v{qid}", "duration": 60, "relevant_windows": spans}


def test_equals_the_official_scorer(amr, shared, official):
    expected = json.loads((shared / "oracles" / "castella_val_metrics.json").read_text())["brief"]
    for annotations in (official[0], shared / "castella" / "val.json"):
        (found,) = amr(
            "evaluate", "--annotations", annotations, "--predictions", official[1], "--json"
        ).lines
        assert {name: found[name.removeprefix("MR-full-")] for name in expected} == expected


def test_missing_and_unknown_ids_are_never_scored(amr, official, tmp_path):
    lines = [json.loads(line) for line in official[1].read_text().splitlines()]
    for rows, fault in [
        (lines[1:], "1 annotated queries have no prediction"),
        ([*lines, lines[0] | {"qid": "stray"}], "unknown queries, such as 'stray'"),
        ([*lines, lines[0]], ":353: the qid"),
    ]:
        path = write_jsonl(tmp_path / "p.jsonl", rows)
        assert amr("evaluate", "--annotations", official[0], "--predictions", path).is_one_error(
            fault
        )


def test_the_dcase_format_scores_the_same(amr, official, tmp_path):
    score = "evaluate", "--json", "--annotations", official[0], "--predictions"
    saving = "--save-predictions", tmp_path / "d.jsonl", "--save-format", "dcase"
    first = amr(*score, official[1], *saving, "--plot", tmp_path / "f.png")
    assert first.lines == amr(*score, tmp_path / "d.jsonl").lines
    assert (tmp_path / "f.png").exists()


def test_several_systems_are_compared_in_pairs(amr, tmp_path):
    def answers(name, right):
        rows = [
            {"qid": str(qid), "pred_relevant_windows": [[0, 2 if qid in right else 9, 1]]}
            for qid in range(40)
        ]
        return write_jsonl(tmp_path / name, rows)

    truth = write_jsonl(tmp_path / "truth", [query(qid, [[0, 2]]) for qid in range(40)])
    files = answers("a", range(20)), answers("same", range(20)), answers("b", range(24))
    asked = "evaluate", "--annotations", truth, *(f"--predictions={path}" for path in files)
    (found,) = amr(*asked, "--json").lines
    first, same, better = (found["systems"][str(path)] for path in files)
    assert (found["R1@0.7"], first["R1@0.7"], better["R1@0.7"]) == (50, 50, 60)
    assert same["difference"]["intervals"]["mAP"] == [0, 0]
    low, high = better["difference"]["intervals"]["R1@0.7"]
    assert 0 < low < better["difference"]["R1@0.7"] == 10 < high <= 22.5
    assert "10.00 (" in amr(*asked).out


def test_average_precision_by_hand():
    spans, references = [(0, 10), (0, 10), (20, 26), (50, 60)], [(0, 10), (20, 30)]
    precisions = metrics.average_precision(spans, [4, 3, 2, 1], references)
    assert precisions == pytest.approx([(1 + 2 / 3) / 2] * 3 + [1 / 2] * 7)
    assert metrics.headline([], [], references).tolist() == [0] * 5


def test_presence_and_breakdowns_by_hand(amr, tmp_path):
    queries = [query(0, [[0, 2]]), query(1, [[0, 20], [30, 35]]), query(2, []), query(3, [])]
    answers = [
        {"qid": str(qid), "pred_relevant_windows": [[0, 2, 1]], "confidences": [confidence]}
        for qid, confidence in enumerate([0.95, 0.35, 0.55, 0.05])
    ]
    files = write_jsonl(tmp_path / "a", queries), write_jsonl(tmp_path / "p", answers)
    (found,) = amr("evaluate", "--json", "--annotations", files[0], "--predictions", files[1]).lines
    assert (found["queries"], found["R1@0.7"], found["presence"]["auc"]) == (2, 50, 0.75)
    assert found["presence"]["calibration_error"] == (0.05 + 0.35 + 0.55 + 0.05) / 4
    assert [band["mAP"] for band in found["by_length"].values()] == [100, 0, 0]
    assert {count: group["mAP"] for count, group in found["by_count"].items()} == {"1": 100, "2": 0}


def test_the_bootstrap_agrees_with_the_normal_interval():
    values = np.random.default_rng(0).normal(size=(400, 1))
    expected = values.mean() + np.array([-1.96, 1.96]) * values.std() / 20
    assert metrics.bootstrap_interval(values, range(400))[0] == pytest.approx(expected, abs=0.01)


@pytest.mark.slow
def test_the_default_model_on_the_benchmark(amr, model, shared):
    mixed = shared / "bench" / "mixed"
    files = "--annotations", mixed / "queries.jsonl", "--annotations", mixed / "absent.jsonl"
    decoders = "--decoder", f"{model.decoding().decoder},threshold"
    (found,) = amr("evaluate", "--json", *files, "--audio-dir", mixed / "audio", *decoders).lines
    assert found["R1@0.7"] >= 58 and found["mAP"] >= 53
    assert found["mAP"] > found["decoders"]["threshold"]["mAP"]
    assert found["presence"]["absent_queries"] == 120 and found["posterior"]["entropy"] > 0
