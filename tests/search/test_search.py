"""The command and the API, on the real encoders and the bundled model."""

import io
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from helpers import RATE, amr_process, command, is_the_bark, noise, write_jsonl, write_wav

from amr_cli import AmrError, Model, Query
from amr_cli.audio.reading import read_mono
from amr_cli.crf.posterior import Posterior
from amr_cli.encoders.hub import fetch
from amr_cli.encoders.specs import WhisperSpec
from amr_cli.model.onnx.sessions import Graph
from amr_cli.search.evidence import score

pytestmark = pytest.mark.bundled_model


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported") / "model"
    assert amr_process("export", "--out", folder).status == 0
    return folder


@pytest.fixture(scope="module", params=["fast", "torch", "exported"])
def any_path(request, model):
    if request.param == "exported":
        return Model(request.getfixturevalue("exported"))
    return model if request.param == "fast" else Model(engine="torch")


@pytest.fixture
def dead_hub():
    """A port of our own on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


def test_one_encoding_answers_many_queries(any_path, dog):
    recording = any_path.encode(dog)
    assert is_the_bark(vars(any_path.search(recording, "dog barking")[0]))
    assert is_the_bark(vars(any_path.search(recording, "Somewhere a hound is barking.")[0]))
    assert any_path.search(recording, "a man speaking") == []


def test_level_does_not_matter(any_path, dog, tmp_path):
    quiet = write_wav(tmp_path / "quiet.wav", read_mono(dog, RATE) * 10**-1.5)
    (loud, *_), (soft, *_) = (any_path.search(path, "dog barking") for path in (dog, quiet))
    assert (soft.start, soft.end) == (loud.start, loud.end)
    assert soft.confidence == pytest.approx(loud.confidence, abs=0.02)


@pytest.mark.parametrize(
    "samples", [np.zeros(30 * RATE), noise(0.1), noise(1 / RATE), noise(10.01)]
)
def test_silence_and_scraps(any_path, tmp_path, samples):
    path = write_wav(tmp_path / "a.wav", samples)
    moments = any_path.search(path, "dog barking", min_confidence=0)
    assert moments and all(0 <= m.confidence <= 1 and np.isfinite(m.score) for m in moments)
    assert max(m.end for m in moments) <= round(len(samples) / RATE, 3)
    assert any_path.search(path, "dog barking") == []


def test_the_same_bytes_on_every_run(model, dog):
    first = amr_process("search", dog, "dog barking", "--no-cache")
    assert (
        first
        == amr_process("search", dog, "dog barking")
        == amr_process("search", dog, "dog barking")
    )
    assert (first.status, first.err) == (0, "")
    assert is_the_bark(first.lines[0])
    assert " ".join(first.lines[0]) == "file query rank start end score confidence heard_as"


def test_barks_across_the_edges_of_windows_and_chunks(amr, model, dog, tmp_path):
    samples = read_mono(dog, RATE)
    long = np.resize(samples[: 7 * RATE], 340 * RATE)
    starts = [21, 57.5, 89.9, 125, 297.3]
    for start in starts:
        long[int(start * RATE) :][: 5 * RATE] = samples[8 * RATE : 13 * RATE]
    path = write_wav(tmp_path / "long.wav", long)
    hits = amr("search", path, "dog barking", "--all").lines
    edges = np.array(sorted((hit["start"], hit["end"]) for hit in hits)) - np.array(starts)[:, None]
    assert np.abs(edges - np.median(edges, axis=0)).max() <= 0.5

    part = "search", path, "dog barking", "--start", "4:43", "--end", 315
    (hit,) = amr(*part, "--no-cache").lines
    assert is_the_bark(hit, offset=297.3 - 8) and amr(*part).lines == [hit]
    assert amr("search", path, "dog", "--start", "1:00:00").is_one_error("no audio from 1:00:00")


def test_a_folder_is_ranked_across_files_despite_a_bad_one(amr, model, dog, tmp_path):
    (tmp_path / "deep").mkdir()
    shutil.copy(dog, tmp_path / "deep" / "DOG.WAV")
    write_wav(tmp_path / "a-hiss.wav", noise(5))
    (tmp_path / "notes.txt").write_text("not audio")
    hits = amr("search", tmp_path, "dog barking", "--min-confidence", 0, "-k", 12).lines
    assert hits[0]["file"].endswith("DOG.WAV") and [hit["rank"] for hit in hits] == list(
        range(1, 13)
    )
    assert [hit["confidence"] for hit in hits] == sorted(
        (h["confidence"] for h in hits), reverse=True
    )

    (tmp_path / "broken.mp3").write_text("<html>")
    outcome = amr("search", tmp_path, "dog barking")
    assert outcome.status == 2 and "DOG.WAV" in outcome.out
    error, closing = outcome.err.splitlines()
    assert "broken.mp3" in error and closing.endswith("passed over 2: 1 .txt, 1 .mp3")


def test_honest_answers(amr, model, dog):
    absent = amr("search", dog, "church bells")
    assert (absent.status, absent.out) == (1, "") and "the best span was" in absent.err
    assert "far from" not in absent.err
    assert "--like" in amr("search", dog, "quarterly tax return").err
    listed = {entry["name"]: entry for entry in amr("models", "--json").lines}
    assert "scene change" not in listed["default"]["sounds"]
    assert "dog barking" in listed["default"]["sounds"] and "unmeasured" in listed["clap"]["note"]


def test_bad_requests(amr, model, dog, tmp_path):
    assert amr("search", tmp_path / "gone.wav", "dog").is_one_error("gone.wav", "no such file")
    assert amr("search", tmp_path, "dog").is_one_error("no audio files")
    assert amr("search", dog, "  ").is_one_error("empty")
    assert amr("search", "dog barking", dog).is_one_error("audio first")
    assert amr("search", dog).is_one_error("query last")
    assert amr("search", dog, "x" * 501).is_one_error("500")
    assert amr("search", dog, "dog", "--no-such").is_one_error("--no-such")
    assert amr("search", dog, *(f"-qsound {n}" for n in range(1001))).is_one_error("1000")
    assert amr("search", dog, "dog", "--decoder", "detr").is_one_error("no DETR branch")
    assert amr("search", dog, "dog", "--model", "nope").is_one_error("no such model")
    assert amr("search", dog, "dog", "--device", "cuda:99").is_one_error("not available")
    assert amr("search", dog, "dog", "--start", 9, "--end", 3).is_one_error("after the start")


def test_a_query_is_never_cut_short(any_path, dog):
    with pytest.raises(AmrError, match="tokens"):
        any_path.search(dog, "한" * 30 + " 한" * 230)


def test_an_unreachable_hub(model, dog, dead_hub, tmp_path):
    offline = {"HF_ENDPOINT": dead_hub, "AMR_CACHE_DIR": str(tmp_path)}
    empty = amr_process("search", dog, "dog", HF_HUB_CACHE=str(tmp_path / "hub"), **offline)
    assert empty.is_one_error("cannot get sentence-transformers/all-MiniLM-L6-v2")
    assert is_the_bark(
        amr_process("search", dog, "dog barking", "--engine=torch", **offline).lines[0]
    )


def test_torch_is_imported_only_when_needed(model, exported, dog, dead_hub, tmp_path):
    nothing_cached = {"HF_HUB_CACHE": str(tmp_path), "AMR_CACHE_DIR": str(tmp_path)}
    for arguments, environment in [
        (["--help"], {}),
        (["--version"], {}),
        (["search", dog, "dog barking", "--no-cache", "--device=cpu"], {}),
        (["search", dog, "dog barking", "--model", exported], nothing_cached),
    ]:
        outcome = amr_process(
            *arguments, PYTHONPROFILEIMPORTTIME="1", HF_ENDPOINT=dead_hub, **environment
        )
        imported = {line.rpartition("|")[2].strip() for line in outcome.err.splitlines()}
        assert outcome.status == 0 and "numpy" in imported
        assert not imported & {"torch", "transformers", "huggingface_hub"}


def test_a_closed_pipe_and_ctrl_c_end_quietly(model, dog):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command("search", dog, "dog barking"), **pipes) as headed:
        headed.stdout.close()
        assert (headed.stderr.read(), headed.wait()) == (b"", 0)

    def default_interrupt():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    piped = command("search", "-", "dog")
    with subprocess.Popen(
        piped, stdin=subprocess.PIPE, preexec_fn=default_interrupt, **pipes
    ) as waiting:
        waiting.stdin.write(dog.read_bytes()[:600_000])  # Returns once most has been read.
        waiting.send_signal(signal.SIGINT)
        assert (waiting.communicate(), waiting.returncode) == ((b"", b""), 130)


def test_a_last_frame_of_a_few_samples_is_no_moment(model):
    moments = model.search(
        noise(1 + 2 / RATE), "a click", min_confidence=0, sample_rate=RATE, top_k=99
    )
    assert moments and all(moment.start < moment.end for moment in moments)


def test_the_best_over_files_are_the_surest_of_all(model, dog):
    bark, rng = read_mono(dog, RATE)[7 * RATE : 15 * RATE], np.random.default_rng(0)
    barks = np.concatenate([bark + noise(8, n, rng.uniform(0, 0.1)) for n in range(16)])
    recordings = [model.encode(samples, sample_rate=RATE) for samples in (barks, noise(1))]
    every = sorted(m.confidence for m in model.search(recordings, "a dog", top_k=None))
    assert len(every) > 10
    found = [m.confidence for m in model.search(recordings, "a dog")]
    assert found == pytest.approx(every[::-1][:10], abs=1e-3)


def test_the_sample_holds_a_siren(amr, model, tmp_path):
    assert amr("synth", "--sample", "--out", tmp_path / "sample.wav").status == 0
    best = amr("search", tmp_path / "sample.wav", "siren").lines[0]
    assert (best["start"], best["end"]) == pytest.approx((6, 13), abs=1)


def test_the_spectrogram_is_whispers_own(dog):
    import torch
    from transformers import WhisperFeatureExtractor

    from amr_cli.encoders.whisper import WINDOW_RMS, LogMel

    extractor = WhisperFeatureExtractor.from_pretrained(
        fetch(WhisperSpec().source, WhisperSpec().revision)
    )
    samples = read_mono(dog, RATE)[: 10 * RATE]
    levelled = (samples - samples.mean()) * WINDOW_RMS / samples.std()
    expected = extractor(levelled, sampling_rate=RATE, max_length=len(samples)).input_features
    assert LogMel(extractor)(torch.tensor(samples)).numpy() == pytest.approx(expected, abs=2e-3)


def test_a_model_from_the_future_or_a_damaged_one(amr, model, dog, tmp_path):
    folder = shutil.copytree(model.folder, tmp_path / "model")
    (folder / "weights.safetensors").write_bytes(b"junk")
    assert amr("search", dog, "dog", "--model", folder, "--engine=torch").is_one_error("damaged")
    (folder / "model.json").write_text(json.dumps({"format_version": 99}))
    assert amr("search", dog, "dog", "--model", folder).is_one_error("newer amr")


def test_a_part_is_scored_with_its_surroundings(model, dog):
    whole = model.encode(dog)
    for start in (0, 3, 9, 10, 15):
        part = model.encode(dog, start=start, end=start + 1)
        assert part.timeline.length == 5 and len(part.streams["frames"].values) >= 100
        for query in ("dog barking", "explosion", "a man speaking", "thunder"):
            scored = (score(r, model.query(query), model.scorer(), None) for r in (whole, part))
            everywhere, within = (evidence.presence for evidence in scored)
            assert within == pytest.approx(everywhere[5 * start :][:5], abs=0.02)
            found = model.search(part, query)
            assert bool(found) == (query == "dog barking" and start in (9, 10))


def test_python_takes_folders_lists_arrays_and_file_objects(model, dog, tmp_path):
    def spans(audio, **options):
        return [(m.start, m.end) for m in model.search(audio, "dog barking", **options)]

    samples, expected = read_mono(dog, RATE), spans(dog)
    shutil.copy(dog, tmp_path)
    stereo = np.column_stack([samples, samples]).astype("f8")
    assert len(expected) == 1 and spans(tmp_path) == spans([str(dog)]) == expected
    for array in (samples, stereo, (samples * 2**15).astype("i2")):
        assert spans(array, sample_rate=RATE) == expected
    assert spans(io.BytesIO(dog.read_bytes())) == expected
    assert spans(model.encode(samples, sample_rate=RATE)) == expected
    with dog.open("rb") as file:
        found = model.search(file, ["dog barking", "church bells", "a hound barks"])
    assert [(m.file, m.query, m.rank) for m in found] == [
        (str(dog), "dog barking", 1),
        (str(dog), "a hound barks", 1),
    ]


@pytest.mark.parametrize(
    ("audio", "query", "options", "advice"),
    [
        (7, "dog", {}, "path of a file or folder, a NumPy array"),
        (b"RIFF", "dog", {}, "opened with 'rb'"),
        (io.StringIO("text"), "dog", {}, "opened with 'rb'"),
        (io.BytesIO(b"text"), "dog", {}, "<file>: not an audio file"),
        (np.zeros(99), "dog", {}, "sample_rate=16000"),
        (np.zeros((2, 9999)), "dog", {"sample_rate": RATE}, "samples, channels"),
        (np.zeros(99, "u1"), "dog", {"sample_rate": RATE}, "floats or signed"),
        ("a.wav", None, {}, "text, or a list"),
        ("a.wav", "dog", {"top_k": "3"}, "whole number"),
        ("a.wav", "dog", {"decoder": "best"}, "choose from marginal"),
        ("gone.wav", "dog", {}, "no such file"),
    ],
)
def test_python_says_what_it_accepts(model, audio, query, options, advice):
    with pytest.raises(AmrError, match=advice):
        model.search(audio, query, **options)


def test_a_query_needs_no_text(model, dog):
    wordless = Query("by vectors alone", model.query("dog barking").vectors)
    (moment,) = model.search(dog, wordless)
    assert moment.query == "by vectors alone" and is_the_bark(vars(moment))


def test_the_exported_graphs_keep_their_contract(amr, exported, model, dog):
    """Follows docs/export.md, as a program in another language would."""
    from tokenizers import Tokenizer

    windows = read_mono(dog, RATE).reshape(-1, 10 * RATE)
    frames = np.concatenate([Graph(exported / "audio_encoder.onnx")(samples=w)[0] for w in windows])
    token_ids = Tokenizer.from_file(str(exported / "tokenizer.json")).encode("dog barking").ids
    (tokens,) = Graph(exported / "text_encoder.onnx")(token_ids=np.array(token_ids))
    mask = np.ones((2, len(tokens)), dtype=bool)
    (scores,) = Graph(exported / "head.onnx")(
        frames=frames.astype("f2"), tokens=np.stack([tokens, tokens]), token_mask=mask
    )
    own = score(model.encode(dog), model.query("dog barking"), model.scorer(), None)
    assert scores.shape == (2, 100, 5)
    assert scores[1, :, 4] == pytest.approx(own.alignment, abs=1e-2)
    # It has no surroundings, which is as if their columns were zeros.
    alone = np.pad(scores[1, :, 4:], ((0, 0), (0, model.manifest.network.alignment_inputs - 1)))
    potentials = model.scorer().potentials(model.encode(dog), alone, tokens, None)
    assert scores[1, :, 0] == pytest.approx(potentials.onset, abs=1e-2)
    ((start, end),) = Posterior(potentials).log_marginals.top(1).spans / 5
    assert is_the_bark({"start": start, "end": end})
    assert "int8 encoders" in amr("models", exported, "--json").lines[0]["note"]


def test_a_search_leaves_nothing_under_home(model, dog, tmp_path):
    from huggingface_hub.constants import HF_HUB_CACHE

    # ONNX Runtime keeps quiet by itself wherever it sees a sign of CI.
    kept = {
        name: os.environ[name] for name in ("AMR_CACHE_DIR", "PYTHONPATH") if name in os.environ
    }
    bare = kept | {"HOME": str(tmp_path), "HF_HUB_CACHE": HF_HUB_CACHE}
    subprocess.run(command("search", dog, "dog barking"), env=bare, check=True)
    assert not list(tmp_path.iterdir())
    hub = "import amr_cli, huggingface_hub.constants as c; assert c.HF_HUB_DISABLE_TELEMETRY"
    subprocess.run([sys.executable, "-c", hub], env=bare, check=True)


def test_two_arrays_are_told_apart(model, dog):
    clear = read_mono(dog, RATE)
    recordings = [model.encode(x, sample_rate=RATE) for x in (clear + noise(20, 0, 0.05), clear)]
    faint, best = (model.search(recording, "dog barking")[0] for recording in recordings)
    assert faint.confidence < best.confidence
    assert model.search(recordings, "dog barking", top_k=1) == [replace(best, file="<array> 2")]


def test_evaluation_gives_the_spans_of_a_search(amr, model, dog, tmp_path):
    samples = np.concatenate([read_mono(dog, RATE), noise(80, level=0.004)])
    path, out = write_wav(tmp_path / "a.wav", samples), tmp_path / "predictions.jsonl"
    asked = write_jsonl(
        tmp_path / "q.jsonl", [{"qid": 1, "query": "dog", "vid": "a", "duration": 100}]
    )
    amr("evaluate", "--annotations", asked, "--audio-dir", tmp_path, "--save-predictions", out)
    found, predicted = model.search(path, "dog", min_confidence=0), json.loads(out.read_text())
    assert predicted["pred_relevant_windows"] == [[m.start, m.end, m.score] for m in found]
    assert predicted["confidences"] == [m.confidence for m in found] and len(found) == 10


def test_a_plain_search_loads_few_modules(model, dog):
    for _ in range(2):
        outcome = amr_process("search", dog, "dog barking", PYTHONPROFILEIMPORTTIME="1")
    imported = [line.rpartition("|")[2].strip() for line in outcome.err.splitlines()]
    assert sum(name.startswith("amr_cli") for name in imported) <= 90 and "av" not in imported
