"""Taggers: alone, blended into a search, and as teachers."""

import shutil
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from threading import Thread

import numpy as np
import pytest
import torch
from helpers import RATE, amr_process, is_the_bark, noise, warble, write_tiny_ast, write_wav

from amr_cli import AmrError, Model
from amr_cli.audio.reading import read_mono
from amr_cli.encoders.taggers.loading import load_tagger
from amr_cli.model.manifest import Manifest
from amr_cli.support.arrays import sigmoid

pytestmark = pytest.mark.bundled_model

AST_LABELS = ["Bark", "Siren", "zorblax_call"]


@pytest.fixture(scope="module")
def yamnet(shared):
    return shared / "teacher" / "yamnet.tflite"


@pytest.fixture(scope="module")
def tiny_ast(tmp_path_factory):
    torch.manual_seed(0)
    return write_tiny_ast(tmp_path_factory.mktemp("ast"), AST_LABELS, max_length=200, width=16)


def tagger(name):
    return load_tagger(str(name), lambda: "cpu", frame_rate=1)


def levelled(samples):
    return ((samples - samples.mean()) * 0.05 / samples.std()).astype("f4")


def test_tflite_logits_are_those_of_the_files_own_output(yamnet, dog):
    from ai_edge_litert.interpreter import Interpreter

    second = levelled(read_mono(dog, RATE)[9 * RATE : 10 * RATE])
    plain = Interpreter(str(yamnet))
    plain.allocate_tensors()
    plain.set_tensor(plain.get_input_details()[0]["index"], second[200:-200])
    plain.invoke()
    loaded = tagger(yamnet)
    (logits,) = loaded.encode(second)
    expected = plain.get_tensor(plain.get_output_details()[0]["index"])[0]
    assert sigmoid(logits) == pytest.approx(expected, abs=0.1)
    assert "Dog" in {loaded.labels[index] for index in np.argsort(-logits)[:4]}
    assert len(np.unique(logits[expected == 0])) > 10, "rare classes should still be ranked"


def test_labels_beside_the_file_come_first(yamnet, tmp_path):
    copy, labels = shutil.copy(yamnet, tmp_path / "own.tflite"), tmp_path / "own.txt"
    labels.write_text("".join(f"class {n}\r\n" for n in range(521)) + "\r\n", "utf-8-sig")
    assert tagger(copy).labels == tuple(f"class {n}" for n in range(521))
    labels.write_text("dog\ncat\n")
    with pytest.raises(AmrError, match="521 scores, but has 2 labels"):
        tagger(copy)


def test_a_transformers_tagger_gives_its_models_logits(tiny_ast):
    from transformers import ASTFeatureExtractor, ASTForAudioClassification

    samples = levelled(noise(2))
    inputs = ASTFeatureExtractor.from_pretrained(tiny_ast)(samples, RATE, return_tensors="pt")
    expected = ASTForAudioClassification.from_pretrained(tiny_ast)(**inputs).logits.detach()
    assert tagger(tiny_ast).encode(samples)[0] == pytest.approx(expected[0].numpy(), abs=1e-4)


def test_a_single_label_classifier_is_read_through_its_softmax(tiny_ast, tmp_path):
    from transformers import ASTFeatureExtractor, ASTForAudioClassification

    classifier, samples = ASTForAudioClassification.from_pretrained(tiny_ast), levelled(noise(2))
    classifier.config.problem_type = None
    classifier.classifier.dense.bias.data += 7
    classifier.save_pretrained(tmp_path)
    ASTFeatureExtractor.from_pretrained(tiny_ast).save_pretrained(tmp_path)
    expected = torch.tensor(tagger(tiny_ast).encode(samples)).softmax(1).numpy()
    assert sigmoid(tagger(tmp_path).encode(samples)) == pytest.approx(expected, abs=1e-4)


def test_ast_is_given_no_padding_and_keeps_the_positions_that_a_clip_fills(tiny_ast, tmp_path):
    from transformers import ASTFeatureExtractor, ASTForAudioClassification

    long = ASTForAudioClassification.from_pretrained(tiny_ast)
    embeddings = long.base_model.embeddings
    special, patches = torch.randn(1, 2, 16), torch.randn(1, 2, 101, 16)
    for name, length, steps in (("short", 200, 19), ("long", 1024, 101)):
        kept = torch.cat([special, patches[:, :, :steps].flatten(1, 2)], 1)
        long.config.max_length, embeddings.position_embeddings = length, torch.nn.Parameter(kept)
        long.save_pretrained(tmp_path / name)
        ASTFeatureExtractor(max_length=length, num_mel_bins=32).save_pretrained(tmp_path / name)
    expected, found = (tagger(tmp_path / name).encode(noise(3)) for name in ("short", "long"))
    assert found == pytest.approx(expected, abs=1e-5)


def test_a_tflite_with_a_variable_input_length(yamnet, dog, tmp_path):
    import flatbuffers
    from ai_edge_litert import schema_py_generated as schema

    unpacked = schema.ModelT.InitFromPackedBuf(yamnet.read_bytes(), 0)
    graph = unpacked.subgraphs[0]
    graph.tensors[graph.inputs[0]].shape, graph.tensors[graph.inputs[0]].shapeSignature = [1], [-1]
    builder = flatbuffers.Builder()
    builder.Finish(unpacked.Pack(builder), b"TFL3")
    (tmp_path / "any.tflite").write_bytes(builder.Output())
    fixed, samples = tagger(yamnet), read_mono(dog, RATE)[8 * RATE : 12 * RATE]
    (tmp_path / "any.txt").write_text("\n".join(fixed.labels))
    assert np.array_equal(tagger(tmp_path / "any.tflite").encode(samples), fixed.encode(samples))


def test_a_taggers_own_class_can_be_asked_for(model, tiny_ast, dog):
    blended = Model(tagger=tiny_ast)
    assert model.query("zorblax_call").notes and not blended.query("zorblax_call").notes
    assert blended.query("a dog is barking").sounds[0].blend.share < 1
    assert blended.search(dog, "zorblax_call", min_confidence=0)
    with pytest.raises(AmrError, match="without this model's tagger"):
        blended.search(model.encode(dog), "dog barking")


def test_a_sentence_is_not_refused_for_a_sound_that_the_tagger_answers(model, yamnet):
    sentence = "a dog barks, then hiccups"
    assert 'left out "hiccups"' in model.query(sentence).notes[0]
    assert Model(tagger=yamnet).query(sentence).notes == ()


def test_a_blend_is_cached_and_reads_a_pipe(amr, model, yamnet, dog, fresh_cache):
    (plain,) = amr("search", dog, "dog barking").lines
    (blended,) = amr("search", dog, "dog barking", "--tagger", yamnet).lines
    assert is_the_bark(blended) and blended["confidence"] != plain["confidence"]
    assert len(list(fresh_cache.glob("features/*"))) == 3
    assert Model(tagger=yamnet).calibration != model.calibration
    with dog.open("rb") as pipe:
        piped = amr_process("search", "-", "dog barking", "--tagger", yamnet, stdin=pipe)
    assert (piped.lines, piped.err) == ([blended | {"file": "-"}], "")
    assert amr("search", dog, "church bells", "--tagger", yamnet).status == 1


def test_yamnet_is_fetched_once_and_checked(
    amr, model, yamnet, dog, fresh_cache, monkeypatch, tmp_path
):
    served = tmp_path / "yamnet.tflite"
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    monkeypatch.setattr(SimpleHTTPRequestHandler, "log_message", lambda *_: None)
    search = "search", dog, "dog barking", "--tagger"
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}/{served.name}"
        monkeypatch.setattr("amr_cli.encoders.taggers.loading.YAMNET_URL", address)
        assert amr(*search, "yamnet").is_one_error("cannot fetch YAMNet", address)
        served.write_bytes(yamnet.read_bytes()[:-1])
        assert amr(*search, "yamnet").is_one_error("checksum")
        served.write_bytes(yamnet.read_bytes())
        assert amr(*search, "yamnet") == amr(*search, yamnet)
        server.shutdown()
    assert is_the_bark(*amr(*search, "yamnet").lines)


def test_bad_taggers(amr, model, dog, tmp_path):
    (tmp_path / "junk.tflite").write_text("<html>")
    search = "search", dog, "dog", "--tagger"
    assert amr(*search, tmp_path / "gone.tflite").is_one_error("no such file")
    assert amr(*search, tmp_path / "junk.tflite").is_one_error("not a TensorFlow Lite model")
    assert amr(*search, tmp_path).is_one_error(tmp_path)


@pytest.mark.slow
def test_a_teacher_teaches_a_sound_that_has_no_label(amr, model, yamnet, dog, tmp_path):
    for take in range(4):
        write_wav(tmp_path / "clips" / "warble" / f"{take}.wav", warble(take))
        barks = np.roll(read_mono(dog, RATE), take * 37_000) + noise(20, take, 0.003 * take)
        write_wav(tmp_path / "unlabelled" / f"{take}.wav", barks)
    (tmp_path / "sounds.toml").write_text(
        "'dog barking'.tags = ['Bark', 'Dog']\nbagpipes.tags = ['Bagpipes']\n"
    )
    (tmp_path / "tiny.toml").write_text(
        "extends = 'distil'\n"
        "teacher = { vocabulary = ['sounds.toml'], hours = 0, levelling = 0.3 }\n"
        "mixtures = { hours = 0.05, validation_hours = 0.02, seconds = 20 }\n"
        "network = { alignment_width = 32, width = 16, dilations = [1, 2] }\n"
        "pretraining = { steps = 80, batch_size = 8 }\n"
        "schedule = { steps = 20, batch_size = 4, validations = 1 }\n"
    )
    data = "--clips", tmp_path / "clips", "--unlabelled", tmp_path / "unlabelled"
    training = "train", tmp_path / "tiny.toml", *data, "--out", tmp_path / "m"
    assert amr(*training).is_one_error("--teacher")
    assert amr(*training, "--teacher", yamnet).status == 0

    manifest = Manifest.read(tmp_path / "m")
    assert "bagpipes" in manifest.rows and "bagpipes" not in manifest.sounds
    taught = Model(tmp_path / "m", engine="torch")
    log_odds = taught.settings().evidence(taught.encode(dog), taught.query("dog barking")).alignment
    assert log_odds[45:60].mean() > np.r_[log_odds[:35], log_odds[70:]].max()
    assert "cannot tell" in taught.query("bagpipes").notes[0]
