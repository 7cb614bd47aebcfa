"""Files as people save them give the same result, or a message that names the cause."""

import pytest
from helpers import noise, write_jsonl, write_wav

from amr_cli import AmrError
from amr_cli.datasets import label_files
from amr_cli.datasets.annotations import Repairs, read_annotations, repair
from amr_cli.datasets.clips import hold_out, read_clips
from amr_cli.datasets.label_files import read_label_folder
from amr_cli.datasets.labelled import annotate_folder
from amr_cli.datasets.vocabulary import Sound, Vocabulary
from amr_cli.training.recipe import bundled_recipes, load_recipe

WINDOWS = [
    lambda text: text,
    lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    lambda text: "\n" + text.replace("\n", "\n\n"),
]
SPREADSHEETS = [
    *WINDOWS,
    str.upper,
    lambda text: text.replace(".5", ",5"),
    lambda text: text.replace(".5", ",5").replace("\t", ";") + ";;\n",
    lambda text: text.replace("\t", ","),
    lambda text: text.replace("dog bark", '" Dog  bark "'),
]
LABEL_FILES = {
    "a.txt": "1.5\t3\tdog bark\n\\\t100\t200\n7\t7\tclick\n",
    "a.Table.1.selections.txt": (
        "Selection\tView\tBegin Time (s)\tEnd Time (s)\tAnnotation\n"
        "1\tWaveform 1\t1.5\t3\tdog bark\n1\tSpectrogram 1\t1.5\t3\tdog bark\n"
        "2\tWaveform 1\t7\t7\tclick\n"
    ),
    "meta.tsv": (
        "filename\tonset\toffset\tevent_label\nx/a.wav\t1.5\t3\tdog bark\na.wav\t7\t7\tclick\n"
    ),
    "a.BirdNET.selection.table.txt": (
        "Begin Time (s)\tEnd Time (s)\tCommon Name\tSpecies Code\tBegin Path\tFile Offset (s)\n"
        "21.5\t23\tdog bark\tdog\tD:\\cards\\a.wav\t1.5\n27\t27\tclick\tclk\tD:\\cards\\a.wav\t7\n"
        "20\t23\tnocall\tnocall\tD:\\cards\\a.wav\t0\n"
    ),
    "BirdNET_CombinedTable.csv": (
        "Start (s)\tEnd (s)\tScientific name\tCommon name\tConfidence\tFile\n"
        "1.5\t3\tCanis\tdog bark\t0.9\t/data/a.wav\n7\t7\tClick\tclick\t0.8\t/data/a.wav\n"
    ),
    "a.BirdNET.results.r.csv": (
        "filepath\tstart\tend\tcommon_name\na.wav\t1.5\t3\tdog bark\na.wav\t7\t7\tclick\n"
    ),
    "a.BirdNET.results.txt": "1.5\t3\tdog bark\t0.9100\n7\t7\tclick\t0.8000\n",
    "no-header.tsv": "a.wav\t1.5\t3\tdog bark\na.wav\t7\t7\tclick\n",
    "a.ann": (
        "audio/a.wav\tstreet\t1.5\t3\tdog bark\tmixture\ta\naudio/a.wav\tstreet\t7\t7\tclick\n"
    ),
}
LINE = {"qid": 1, "query": "a dog", "vid": "--a.b", "duration": 9, "relevant_windows": [[1, 2]]}


def test_every_public_file_loads_and_repairs_are_counted(shared):
    files = sorted((shared / "castella").glob("*.jsonl"))
    assert len(files) == 6
    annotations = [item for path in files for item in read_annotations(path)]
    assert len(annotations) == sum(len(path.read_text().splitlines()) for path in files)
    repaired, repairs = repair(item for item in annotations if isinstance(item.qid, str))
    assert repairs == Repairs(clipped_spans=257, dropped_spans=16, dropped_queries=4)
    assert all(0 <= start <= end <= item.duration for item in repaired for start, end in item.spans)


@pytest.mark.parametrize("save", WINDOWS)
def test_annotations_and_recipes_from_windows(tmp_path, save):
    clean = write_jsonl(tmp_path / "a.jsonl", [LINE, LINE | {"qid": 2}])
    (tmp_path / "b.jsonl").write_bytes(save(clean.read_text().replace("query", "Query")).encode())
    assert read_annotations(tmp_path / "b.jsonl") == read_annotations(clean)
    (tmp_path / "r.toml").write_bytes(save("[Loss]\nRISK = 0.5\n").encode())
    assert load_recipe(str(tmp_path / "r.toml")).loss.risk == 0.5


@pytest.mark.parametrize(
    ("broken", "cause"),
    [
        ({"relevant_windows": [[3, 2]]}, "ends before"),
        ({"relevant_windows": [[1, 5, 2, 5]]}, "relevant_windows"),
        ({"duration": float("nan")}, "duration"),
        ({"query": " "}, "query"),
        ({"qid": "1"}, "twice"),
    ],
)
def test_a_broken_line_is_named(tmp_path, broken, cause):
    with pytest.raises(AmrError, match=rf"a\.jsonl:2: .*{cause}"):
        read_annotations(write_jsonl(tmp_path / "a.jsonl", [LINE, LINE | {"qid": 2} | broken]))


def test_text_that_is_not_json_or_not_utf8(tmp_path):
    path = tmp_path / "a.jsonl"
    path.write_text("\n\n{oops\n")
    with pytest.raises(AmrError, match=r"a\.jsonl:3: not JSON"):
        read_annotations(path)
    path.write_text("{}", encoding="utf-16")
    with pytest.raises(AmrError, match="save it again as UTF-8"):
        read_annotations(path)


@pytest.mark.parametrize("save", SPREADSHEETS)
@pytest.mark.parametrize("name", LABEL_FILES)
def test_label_files(tmp_path, name, save):
    write_wav(tmp_path / "a.wav", noise(10))
    (tmp_path / name).write_bytes(save(LABEL_FILES[name]).encode())
    found = {item.query: item.spans for item in annotate_folder(tmp_path)}
    assert found == {"dog bark": ((1.5, 3),), "click": ((6.75, 7.25),)}


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("1,5,3,0,dog", "expected start, end and label"),
        ("1,5,3", "with a tab"),
        ("3\t1\tdog", "before it starts"),
        ("1\t2", "no text"),
        ("1.234,5\t2000\tdog", "not a time"),
        ("1500\t3000\tdog", "in seconds"),
        ("0:01\t0:03\tdog", "not a time"),
        ("1.5 3 dog", "with a tab"),
        ("a.wav,1,5,3,0,dog", "expected file, onset, offset and label"),
        ("a.wav\t1.5\t3", "expected file, onset, offset and label"),
    ],
)
def test_ambiguous_labels_are_refused(tmp_path, line, cause):
    write_wav(tmp_path / "a.wav", noise(10))
    (tmp_path / "a.txt").write_text(line)
    with pytest.raises(AmrError, match=rf"a\.txt:1: .*{cause}"):
        annotate_folder(tmp_path)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("notes.txt", b"Windy.\n"),
        ("notes.txt", "Café at 12\n".encode("cp1252")),
        ("b.notes.txt", b"2024-05-01 12:00, windy\nnew batteries\n"),
        ("durations.tsv", b"filename\tduration\nb.wav\t10.0\n"),
        ("train.txt", b"a.wav\nb.wav\n"),
    ],
)
def test_other_text_passes_with_a_warning(tmp_path, monkeypatch, name, text):
    warnings = []
    monkeypatch.setattr(label_files.log, "warning", lambda *line: warnings.append(line[1]))
    for recording in "ab":
        write_wav(tmp_path / f"{recording}.wav", noise(1))
    (tmp_path / "a.txt").write_text("0\t1\tdog\n")
    (tmp_path / name).write_bytes(text)
    assert list(read_label_folder(tmp_path)) == [tmp_path / "a.wav"]
    assert name in str(warnings[0])


def test_two_sites_labels_never_fall_on_one_recording(tmp_path):
    write_wav(tmp_path / "north" / "a.wav", noise(1))
    (tmp_path / "all.tsv").write_text("north/a.wav\t0\t1\tdog\nsouth/a.wav\t0\t1\tcat\n")
    with pytest.raises(AmrError, match=r"all\.tsv:2: .*would both be"):
        read_label_folder(tmp_path)


def test_an_unlabelled_recording_is_not_taken_for_an_empty_one(tmp_path):
    for name in "abc":
        write_wav(tmp_path / f"{name}.wav", noise(1))
    (tmp_path / "all.tsv").write_text(LABEL_FILES["meta.tsv"] + "b.wav\t\t\t\n")
    assert {p.stem: len(found) for p, found in read_label_folder(tmp_path).items()} == {
        "a": 2,
        "b": 0,
    }


@pytest.mark.parametrize(
    "save",
    [
        *SPREADSHEETS[:3],
        *SPREADSHEETS[5:],
        lambda t: "My clips\n" + t.title().replace(".Wav", ".wav"),
    ],
)
def test_clip_tables(tmp_path, save):
    write_wav(tmp_path / "1" / "2.wav", noise(1))
    (tmp_path / "c.csv").write_bytes(
        save("path\tlabel\trole\n1\\2.wav\tdog bark\tbackground\n").encode()
    )
    (clip,) = read_clips(tmp_path / "c.csv")
    assert (clip.path, clip.label, clip.background) == (tmp_path / "1" / "2.wav", "dog bark", True)


def test_the_split_shares_no_group_and_loses_no_label(shared):
    vocabulary = load_recipe("default").read_vocabulary()
    clips = vocabulary.name_clips(read_clips(shared / "soundbank" / "clips.csv"))
    training, validation = hold_out(clips, 0.12)
    assert not {clip.group for clip in training} & {clip.group for clip in validation}
    assert {clip.label for clip in training} == {clip.label for clip in clips}
    assert any(clip.background for clip in validation)


def test_relatives_are_never_negatives():
    sounds = {
        "dog": Sound(parents=("animal",), similar=("wolf",)),
        "cat": Sound(parents=("animal",)),
    }
    vocabulary = Vocabulary(sounds | {"animal": Sound(), "wolf": Sound(), "car": Sound()})
    assert vocabulary.implied_by("dog") == {"dog", "animal"}
    assert vocabulary.possible_with("dog") == {"dog", "animal", "wolf"}
    assert vocabulary.possible_with("animal") == {"dog", "cat", "animal"}


def test_held_out_wording_is_never_trained_on():
    vocabulary = load_recipe("default").read_vocabulary()
    trained = {text for name in vocabulary.sounds for text in vocabulary.training_wordings(name)}
    held_out = {text for name in vocabulary.sounds for text in vocabulary.held_out_wordings(name)}
    assert held_out and not held_out & trained


def test_recipes(tmp_path):
    assert all(load_recipe(name) for name in bundled_recipes())
    recipe = load_recipe("clotho-moment", ["network.max_span=9", "network.duration_prior=table"])
    assert (recipe.network.width, recipe.network.duration_prior) == (256, "table")
    for text, cause in [("[loss]\nrisk = 0,5", "line 2"), ("[loss]\nrsik = 1", "no such setting")]:
        (tmp_path / "r.toml").write_text(text)
        with pytest.raises(AmrError, match=cause):
            load_recipe(str(tmp_path / "r.toml"))
