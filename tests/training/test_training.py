"""Training on small feature files with a planted signal, and teaching the default model."""

import json
import os
import shutil
import socket
import subprocess
import sys
from dataclasses import astuple

import numpy as np
import pytest
from helpers import RATE, amr_process, command, kill_amr_when, noise, warble, write_jsonl, write_wav

from amr_cli import Model
from amr_cli.datasets.annotations import Annotation
from amr_cli.datasets.vocabulary import Sound, Vocabulary
from amr_cli.model.known_sounds import KnownSounds
from amr_cli.model.stored import bundled_folder
from amr_cli.training.data import TrainingData
from amr_cli.training.pretraining import RAREST, commonness
from amr_cli.training.recipe import load_recipe

pytestmark = [pytest.mark.bundled_model, pytest.mark.usefixtures("untraced")]

RECIPE = """
[network]
alignment_width = 32
width = 16
dilations = [1, 2]
[pretraining]
steps = 20
[schedule]
steps = 100
learning_rate = 1e-2
validations = 2
"""


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    root, rng = tmp_path_factory.mktemp("data"), np.random.default_rng(0)
    heard, worded = rng.normal(size=(2, 4, 16))
    audio, text = (root / "features" / "castella" / name for name in ("clap", "clap_text"))
    audio.mkdir(parents=True)
    text.mkdir()
    for split, count in {"train": 60, "val": 8, "test": 15}.items():
        lines = []
        for vid in (f"--{split}.{number}" for number in range(count)):
            frames = rng.normal(size=(30 + rng.integers(-1, 2), 16))
            for sound in rng.permutation(4)[:2]:
                start, qid = int(rng.integers(20)), f"{vid}_{sound}"
                span = [start, start + int(rng.integers(3, 9))]
                frames[slice(*span)] += 2.5 * heard[sound]
                tokens = worded[sound] + 0.3 * rng.normal(size=(rng.integers(2, 6), 16))
                np.savez(text / f"qid{qid}.npz", last_hidden_state=tokens)
                line = {"qid": qid, "query": f"sound {sound}", "vid": vid, "duration": 30}
                lines.append(line | {"relevant_windows": [span]})
            np.savez(audio / f"{vid}.npz", features=frames)
        write_jsonl(root / "castella" / f"castella_{split}_release.jsonl", lines)
    (root / "tiny.toml").write_text(RECIPE)
    return root


def castella(data):
    return "--dataset", "castella", "--data-dir", data


def training(data, out, *changes):
    overrides = [word for change in changes for word in ("--set", change)]
    return "train", data / "tiny.toml", *castella(data), "--out", out, "--device", "cpu", *overrides


@pytest.fixture(scope="module")
def trained(data):
    assert amr_process(*training(data, data / "model")).status == 0
    return data / "model"


def r1(amr, data, model, *options):
    return amr("evaluate", *castella(data), "--model", model, "--json", *options).lines[0]["R1@0.7"]


def test_recovers_a_planted_signal(amr, data, trained):
    assert r1(amr, data, trained) >= 80


@pytest.mark.parametrize(
    "changes",
    [
        ["network.crf=false", "network.detr.slots=3", "schedule.steps=300"],
        ["network.max_span=10", "network.span_content=true", "network.duration_prior=table"],
        ["network.max_span=10", "network.duration_prior=log-normal", "network.detr.slots=3"],
        ["loss.risk=0", "loss.touching=false", "decoding.touching=false", "decoding.pool=20"],
    ],
)
def test_the_baseline_and_the_ablations_learn(amr, data, tmp_path, changes):
    assert amr(*training(data, tmp_path, *changes)).status == 0
    assert r1(amr, data, tmp_path) >= 70


def test_resuming_after_a_kill_gives_the_same_run(data, trained, tmp_path):
    kill_amr_when((tmp_path / "checkpoint.safetensors").exists, *training(data, tmp_path))
    with (tmp_path / "metrics.jsonl").open("a") as log:
        log.write('{"step": 6')
    resumed = amr_process(*training(data, tmp_path), "--resume")
    assert "resuming training at step 50 of 100" in resumed.err
    for name in ("weights.safetensors", "model.json", "metrics.jsonl"):
        assert (tmp_path / name).read_bytes() == (trained / name).read_bytes()


def test_a_run_is_never_overwritten_or_resumed_as_another(amr, data, trained):
    assert amr(*training(data, trained)).is_one_error("--resume")
    assert amr(*training(data, trained, "seed=1"), "--resume").is_one_error("different recipe")


def test_a_resumed_run_keeps_what_its_own_recipe_leaves_unsaid(tmp_path):
    (path := tmp_path / "own.toml").write_text('extends = "small"\nseed = 5')
    earlier_defaults = "schedule.steps=7", "mixtures.overlaid=0"
    begun = load_recipe(str(path), earlier_defaults).as_table()
    assert load_recipe(str(path), begun_with=begun).as_table() == begun
    path.write_text('extends = "small"\nseed = 6')
    assert load_recipe(str(path), begun_with=begun).seed == 6


@pytest.mark.parametrize("name", ["default", "distil", "small"])
def test_a_resumed_run_keeps_its_bundled_recipes_vocabulary(name):
    begun = load_recipe(name)
    assert load_recipe(name, begun_with=begun.as_table()) == begun


def test_a_run_resumes_after_the_bundled_vocabulary_has_changed(amr, tmp_path, monkeypatch):
    bundled = tmp_path / "bundled"
    shutil.copytree(bundled_folder() / "recipes", bundled / "recipes")
    (bundled / "sounds.toml").write_text("siren = { labels = ['warble'], captions = ['a wail'] }")
    monkeypatch.setattr("amr_cli.training.recipe.bundled_folder", lambda: bundled)
    for take in range(4):
        write_wav(tmp_path / "clips" / "warble" / f"{take}.wav", warble(take))
    short = "mixtures.hours=0.04", "mixtures.validation_hours=0.02", "pretraining.steps=2"
    run = "train", "small", "--clips", tmp_path / "clips", "--out", tmp_path / "run"
    run += "--device=cpu", *(f"--set={setting}" for setting in (*short, "schedule.steps=2"))
    assert amr(*run).status == 0
    (bundled / "sounds.toml").write_text("alarm.labels = ['warble']")
    resumed = amr(*run, "--resume")
    assert resumed.status == 0 and "resuming training at step 2" in resumed.err


def test_two_processes(amr, data, tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    launch = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    arguments = [*launch, f"--master-port={port}", *command(*training(data, tmp_path))[1:]]
    subprocess.run(
        [sys.executable, *arguments], check=True, env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    )
    assert json.loads((tmp_path / "run.json").read_text())["processes"] == 2
    assert r1(amr, data, tmp_path) >= 80


def test_init_and_mixed_precision(amr, data, trained, tmp_path):
    changes = "pretraining.steps=1", "schedule.steps=2", "schedule.precision=bf16"
    outcome = amr_process(*training(data, tmp_path, *changes), "--init", trained)
    assert outcome.status == 0 and "before training" in outcome.err
    assert r1(amr, data, tmp_path) >= 70


def test_a_loss_that_is_not_finite_stops_with_its_cause(amr, data, tmp_path):
    outcome = amr(*training(data, tmp_path, "schedule.learning_rate=1e30"))
    assert outcome.is_one_error("not finite", "learning_rate")


def test_all_missing_features_are_listed_first(amr, data, tmp_path):
    copy = shutil.copytree(data, tmp_path / "data")
    gone = [copy / "features/castella/clap/--val.3.npz", next(copy.rglob("qid--train*"))]
    for path in gone:
        path.unlink()
    outcome = amr(*training(copy, tmp_path / "out"))
    assert outcome.status == 2 and all(str(path) in outcome.err for path in gone)
    assert "amr download castella" in outcome.err and not (tmp_path / "out").exists()


def test_a_blind_set(amr, data, trained, tmp_path):
    test = data / "castella" / "castella_test_release.jsonl"
    lines = [json.loads(line) for line in test.read_text().splitlines()]
    blind = write_jsonl(tmp_path / "blind", [dict(list(line.items())[:4]) for line in lines])
    asking = "evaluate", *castella(data), "--annotations", blind, "--model", trained
    assert amr(*asking).is_one_error("--save-predictions")
    assert amr(*asking, "--save-predictions", tmp_path / "p", "--save-format", "dcase").status == 0
    assert r1(amr, data, trained, "--predictions", tmp_path / "p") == r1(amr, data, trained)


def test_dead_ends_name_the_next_command(amr, data, trained, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    wav = write_wav(tmp_path / "a.wav", noise(1))
    assert amr("train").is_one_error("amr download castella", "--clips")
    assert amr("train", "--dataset", "castella").is_one_error("amr download castella")
    assert amr("train", "--dataset", "tut2017").is_one_error("amr evaluate --dataset tut2017")
    assert amr("evaluate", "--dataset", "castella").is_one_error("amr download", "amr train")
    assert amr("search", wav, "a", "--model", trained).is_one_error("no encoder", "--audio-dir")
    assert amr("train", *castella(data), "--init", "default").is_one_error("trained on audio")


@pytest.mark.parametrize(
    "options", ["--clips a --validation b", "--clips a --audio-dir b", "--labels a --audio-dir b"]
)
def test_an_option_that_would_be_ignored_is_refused(amr, tmp_path, options):
    *_, ignored, _ = arguments = options.split()
    assert amr("train", *arguments, "--out", tmp_path / "m").is_one_error("leave out", ignored)


def test_commonness_counts_each_second_once():
    vocabulary = Vocabulary({"animal": Sound(), "dog": Sound(parents=("animal",))})
    heard = {"dog": (0, 10), "animal": (0, 40), "rain": (50, 60)}
    train = [
        Annotation(qid=name, query=name, vid="a", duration=60, spans=[span], sounds=[name])
        for name, span in heard.items()
    ]
    logs = commonness(TrainingData(train, [], None, None, vocabulary, None))
    shares = {name: np.exp(log) - RAREST for name, log in logs.items()}
    assert shares == pytest.approx({"dog": 0.5, "animal": 2, "rain": 0.5})


def recording_with_warbles(path, seconds, starts):
    samples = noise(seconds, seed=seconds)
    for start in starts:
        samples[start * RATE :][: 2 * RATE] += warble(start)
    return write_wav(path, samples)


@pytest.mark.parametrize("kind", ["--clips", "--labels"])
def test_teaching_a_new_sound(amr, model, dog, tmp_path, kind):
    folder, starts = tmp_path / "examples", range(5, 170, 17)
    if kind == "--clips":
        for take in range(5):
            write_wav(folder / "Zorblax_call" / f"{take}.wav", warble(take))
    else:
        recording_with_warbles(folder / "night.wav", 180, starts)
        (folder / "night.txt").write_text("".join(f"{s}\t{s + 2}\tzorblax call\n" for s in starts))
    short = "--set", "mixtures.hours=0.1", "--set", "mixtures.validation_hours=0.03"
    outcome = amr(
        "train",
        "--init",
        "default",
        kind,
        folder,
        "--out",
        tmp_path / "m",
        *short,
        "--set",
        "schedule.steps=80",
    )
    assert outcome.status == 0 and "before training" in outcome.err

    taught = "--model", tmp_path / "m", "--engine", "torch"
    found = amr(
        "search", recording_with_warbles(tmp_path / "new.wav", 30, [14]), "zorblax call", *taught
    )
    assert (found.lines[0]["start"], found.lines[0]["end"]) == pytest.approx((14, 16), abs=0.5)
    assert "far from" not in found.err
    assert amr("search", dog, "zorblax call", *taught).status == 1
    assert amr("search", dog, "dog barking", *taught).lines[0]["start"] == pytest.approx(8, abs=1)


def test_labels_alone_teach_a_model_from_scratch(amr, tmp_path):
    seconds = np.arange(2 * RATE) / RATE
    for take in range(4):
        hum = 0.2 * np.sin(2 * np.pi * (200 + 9 * take) * seconds)
        write_wav(tmp_path / "clips" / "hum" / f"{take}.wav", hum)
        write_wav(tmp_path / "clips" / "warble" / f"{take}.wav", warble(take))
    (tmp_path / "sounds.toml").write_text("hum.labels = ['hum']\nwarble.labels = ['warble']\n")
    (tmp_path / "tiny.toml").write_text(
        "extends = 'mixtures'\n"
        "vocabulary = 'sounds.toml'\n"
        "mixtures = { hours = 0.15, validation_hours = 0.04, seconds = 20 }\n"
        "network = { alignment_width = 32, width = 16, dilations = [1, 2] }\n"
        "pretraining = { steps = 80, batch_size = 16 }\n"
        "schedule = { steps = 80, batch_size = 4, validations = 1 }\n"
    )
    out = tmp_path / "m"
    assert (
        amr("train", tmp_path / "tiny.toml", "--clips", tmp_path / "clips", "--out", out).status
        == 0
    )

    samples = noise(20)
    samples[3 * RATE :][: 2 * RATE] += warble(7)
    samples[12 * RATE :][: 2 * RATE] += hum
    wav = write_wav(tmp_path / "new.wav", samples)
    for query, start in ("warble", 3), ("hum", 12):
        top = amr(
            "search", wav, query, "--model", out, "--engine", "torch", "--min-confidence", 0
        ).lines[0]
        assert (top["start"], top["end"]) == pytest.approx((start, start + 2), abs=0.5)


def test_a_run_resumes_after_settings_were_added_or_its_recipe_changed(
    amr, data, trained, tmp_path
):
    run = shutil.copytree(trained, tmp_path / "run")
    plan = json.loads((run / "run.json").read_text())
    del plan["recipe"]["schedule"]["clip_norm"]
    (run / "run.json").write_text(json.dumps(plan))
    assert "resuming training at step 100" in amr(*training(data, run), "--resume").err

    (run / "run.json").write_text(json.dumps(plan | {"recipe_name": "castella"}))
    outcome = amr("train", *castella(data), "--out", run, "--device=cpu", "--resume")
    assert "resuming training at step 100" in outcome.err


def test_clauses_need_a_lexicon_and_go_with_it(amr, data, tmp_path):
    assert amr(*training(data, tmp_path, "network.clauses=true")).is_one_error("needs", "lexicon")
    assert not load_recipe("small", ["network.lexicon=false"]).network.clauses


@pytest.mark.parametrize(("recipe", "kept"), [("finetune", True), ("base", False)])
def test_rehearsal_embeddings_follow_the_frame_tower(amr, model, tmp_path, recipe, kept):
    for take in range(4):
        write_wav(tmp_path / "clips" / "warble" / f"{take}.wav", warble(take))
    short = "mixtures.hours=0.02", "mixtures.validation_hours=0.02", "schedule.steps=1"
    options = "--init=default", "--clips", tmp_path / "clips", "--out", tmp_path / "m"
    assert amr("train", recipe, *options, *(f"--set={change}" for change in short)).status == 0
    before, after = (KnownSounds.read(f).embeddings for f in (model.folder, tmp_path / "m"))
    assert np.array_equal(before, after) == kept


def test_one_flipped_bit_in_the_weights_is_refused(amr, data, trained, tmp_path):
    copy = shutil.copytree(trained, tmp_path / "copy")
    weights = bytearray((copy / "weights.safetensors").read_bytes())
    weights[-9] ^= 1
    (copy / "weights.safetensors").write_bytes(weights)
    assert amr("evaluate", *castella(data), "--model", copy).is_one_error("weights", "damaged")


def test_a_sound_that_is_dropped_and_a_copy_across_the_split_are_named(amr, model, tmp_path):
    for take in range(4):
        write_wav(tmp_path / "clips" / "warble" / f"{take}.wav", warble(0))
        write_wav(tmp_path / "clips" / "mute" / f"{take}.wav", noise(1 + take, level=0))
    (tmp_path / "clips" / "forgotten").mkdir()
    short = "mixtures.hours=0.02", "mixtures.validation_hours=0.02", "schedule.steps=1"
    options = "--init=default", "--clips", tmp_path / "clips", "--out", tmp_path / "m"
    outcome = amr("train", *options, *(f"--set={change}" for change in short))
    assert outcome.status == 0 and "copies of training clips" in outcome.err
    assert '"mute": its clips are silent' in outcome.err
    assert '"forgotten": its folder holds no audio' in outcome.err


def test_captions_teach_a_new_sound_and_keep_the_known_ones(amr, model, dog, tmp_path):
    captions, rows = ["a zorblax is calling", "A zorblax calls."], []
    for take in range(7):
        samples, start = noise(20, take, level=0.004), 3 + 2 * take
        samples[start * 16_000 :][: len(warble(take))] += warble(take)
        write_wav(tmp_path / f"{take}.wav", samples)
        row = {"qid": take, "query": captions[take % 2], "vid": take, "duration": 20}
        rows.append(row | {"relevant_windows": [[start, start + 2]]})
    given = "--annotations", write_jsonl(tmp_path / "a.jsonl", rows[:6]), "--audio-dir", tmp_path
    outcome = amr("train", "--init=default", *given, "--out", tmp_path / "m")
    assert outcome.status == 0, outcome.err
    taught = Model(tmp_path / "m")
    (found,) = taught.search(tmp_path / "6.wav", captions[0])
    assert (found.start, found.end) == pytest.approx((15, 17), abs=0.5)
    (before,), (after,) = (one.search(dog, "dog barking") for one in (model, taught))
    assert astuple(after)[3:] == pytest.approx(astuple(before)[3:], abs=0.02)


def test_an_override_may_rely_on_a_setting_of_the_named_recipe(amr, tmp_path):
    (tmp_path / "capped.toml").write_text("network.max_span = 10\n")
    given = "--annotations", tmp_path / "none.jsonl", "--audio-dir", tmp_path
    options = "--init=default", "--set=network.span_content=true", "--out", tmp_path / "m"
    assert amr("train", tmp_path / "capped.toml", *given, *options).is_one_error("none.jsonl")
