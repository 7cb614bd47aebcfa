import numpy as np
import pytest
import soundfile
from helpers import RATE, write_wav

from amr_cli.datasets.annotations import read_annotations
from amr_cli.datasets.clips import read_clips
from amr_cli.datasets.mixing.bank import Bank
from amr_cli.datasets.mixing.corpus import Corpus
from amr_cli.datasets.mixing.mixer import Contents, Mixer
from amr_cli.datasets.mixing.queries import questions
from amr_cli.datasets.mixing.real_scenes import RealScene
from amr_cli.datasets.mixing.settings import MixtureSettings
from amr_cli.datasets.mixing.takes import Takes
from amr_cli.datasets.vocabulary import Sound, Vocabulary
from amr_cli.query.meaning import SCENE_CHANGE

PITCHES = {"low": 400, "middle": 1500, "high": 5000}


@pytest.fixture
def synth(amr, tmp_path):
    for name, pitch in PITCHES.items():
        for take in range(4):
            tone = np.sin(2 * np.pi * pitch * np.arange((take + 1) * RATE) / RATE)
            write_wav(tmp_path / "clips" / name / f"{take}.wav", tone)

    def run(out, *options):
        sizes = "--hours", 0.15, "--set", "mixtures.validation_hours=0.04"
        sparse = "--set", "mixtures.sounds_per_minute=[1,2]"
        outcome = amr(
            "synth", tmp_path / "clips", "--out", tmp_path / out, *sizes, *sparse, *options
        )
        return outcome, {p.name: p.read_bytes() for p in (tmp_path / out).rglob("*.*")}

    return run


def test_the_seed_decides_every_byte(synth):
    assert synth("a")[1] == synth("b")[1] != synth("c", "--seed", 1)[1]
    assert synth("a")[0].is_one_error("already exists")


@pytest.mark.parametrize("packed", [0, 1])
def test_the_spans_are_where_the_sounds_are(synth, tmp_path, packed):
    synth("a", "--set", "mixtures.augment=false", "--set", f"mixtures.packed={packed}")
    queries = [q for q in read_annotations(tmp_path / "a" / "train.jsonl") if len(q.sounds) == 1]
    assert any(q.spans for q in queries) and (packed or not all(q.spans for q in queries))
    for query in queries:
        samples, _ = soundfile.read(tmp_path / "a" / "audio" / f"{query.vid}.flac")
        tenths = samples[: len(samples) // 1600 * 1600].reshape(-1, 1600)
        power = np.abs(np.fft.rfft(tenths * np.hanning(1600))) ** 2
        line = PITCHES[query.sounds[0]] // 10
        heard = power[:, line] > 100 * np.median(power[:, line + 5 : line + 25], axis=1) + 1e-3
        labelled = np.zeros(len(heard), dtype=bool)
        for start, end in query.spans:
            labelled[round(start * 10) : round(end * 10)] = True
        assert (heard & ~labelled).sum() <= 4 * len(query.spans) + 1
        assert (heard & labelled).sum() >= 0.5 * labelled.sum() - 1


def test_editing_a_caption_mixes_nothing_again(synth, tmp_path):
    def corpus(caption):
        sounds = {name: Sound(labels=(name,), captions=(caption,) * 5) for name in PITCHES}
        settings = MixtureSettings(hours=0.03, validation_hours=0.01)
        return Corpus(read_clips(tmp_path / "clips"), Vocabulary(sounds), settings)

    before, after = corpus("a tone"), corpus("a beep")
    assert before.cached() == after.cached()
    assert "a beep" in {query.query for query in after.annotations(after.cached(), "train")}


def test_a_resumed_run_finds_its_mixtures():
    from amr_cli.support.files import digest
    from amr_cli.training.recipe import Recipe

    assert digest(Recipe.model_validate(Recipe().as_table()).mixtures) == digest(Recipe().mixtures)


def test_scenes_lie_apart_over_one_background(synth, tmp_path):
    settings = MixtureSettings(augment=False)
    takes = Takes(
        Bank(read_clips(tmp_path / "clips")), Vocabulary({}), settings, np.random.default_rng(1)
    )
    samples, contents = Mixer(takes, "overlaid").mix()
    inside = np.zeros(len(samples), dtype=bool)
    for start, end in contents.scenes:
        inside[round(start * 16_000) : round(end * 16_000)] = True
    assert len(contents.scenes) > 1 and samples[inside].std() > 1.3 * samples[~inside].std() > 0
    for sound in contents.tracks.keys() - contents.backgrounds:
        for start, end in contents.tracks[sound]:
            assert any(a - 0.01 <= start and end <= b + 0.01 for a, b in contents.scenes)


@pytest.mark.parametrize("layout", ["overlaid", "busy"])
def test_real_scenes_keep_their_labels_at_any_length(synth, tmp_path, layout):
    samples = 0.003 * np.random.default_rng(0).normal(size=30 * RATE)
    tracks = {"whistle": [(start, start + 3) for start in range(1, 30, 6)]}
    for start, end in tracks["whistle"]:
        samples[start * RATE : end * RATE] += np.sin(2 * np.pi * 3000 * np.arange(3 * RATE) / RATE)
    real = [RealScene(write_wav(tmp_path / "real.wav", samples / 2), 30, tracks)]
    bank, settings = Bank(read_clips(tmp_path / "clips")), MixtureSettings(augment=False)
    takes = Takes(bank, Vocabulary({}), settings, np.random.default_rng(1))
    mixed, contents = Mixer(takes, layout, real=real).mix()

    tenths = mixed[: len(mixed) // 1600 * 1600].reshape(-1, 1600)
    pitch, times = abs(np.fft.rfft(tenths))[:, 300], np.arange(len(tenths)) / 10 + 0.05
    labelled = np.any([(a < times) & (times < b) for a, b in contents.tracks["whistle"]], axis=0)
    assert np.mean((pitch > pitch[labelled].max() / 30) == labelled) > 0.97
    assert contents.by_teacher and np.ptp([end - start for start, end in contents.scenes]) > 2


@pytest.mark.parametrize(
    ("scenes", "cuts"),
    [
        ([(0, 10), (10, 25), (25, 60)], [(9.8, 10.2), (24.8, 25.2)]),
        ([(5, 10), (20, 25)], []),
        ([(0, 60)], []),
    ],
)
def test_a_scene_changes_only_where_one_ends_as_the_next_starts(synth, tmp_path, scenes, cuts):
    contents = Contents(duration=60, tracks={"low": [(6, 9)]}, scenes=scenes)
    bank, rng = Bank(read_clips(tmp_path / "clips")), np.random.default_rng(0)
    asked = questions(contents, bank, Vocabulary({}), rng, by_rules=True)
    labelled = [span for one in asked if one.sounds == (SCENE_CHANGE,) for span in one.spans]
    assert np.array(labelled) == pytest.approx(np.array(cuts))
