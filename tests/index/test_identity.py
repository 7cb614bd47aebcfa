"""Which recordings an index holds, as their files are copied, changed, moved and lost."""

import os
import random
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import soundfile
from helpers import RATE, is_the_bark, noise, write_wav

from amr_cli import AmrError, Index
from amr_cli.index import building
from amr_cli.index.catalogue import Catalogue
from amr_cli.search.marks import Mark

pytestmark = pytest.mark.usefixtures("here")

BARK = "dog barking"
CARD = Path("card/REC001.WAV")


def save(path, samples):
    return write_wav(Path(path), samples, subtype="PCM_16")


def names():
    return sorted(file.name for file in Index("index").contents().files.values())


def totals(amr, *where, by="hour"):
    rows = amr("search", *where, BARK, "--count-by", by).lines
    return [(row[by], row["moments"], row["recorded"]) for row in rows]


def swap_keeping_size_and_time(path, samples):
    before = path.stat()
    save(path, samples)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size


def test_the_next_card_keeps_the_first_recording(amr, index, barking):
    save(CARD, barking)
    index("card")
    save(CARD, np.roll(barking, 5 * RATE))
    assert "still searched" in index("card")
    outcome = amr("search", "--index=index", BARK, "--clips=clips")
    assert outcome.status == 2 and "now holds another recording" in outcome.err
    assert len(os.listdir("clips")) == 1
    new, old = sorted(amr("search", "--index=index", BARK).lines, key=lambda line: line["file"])
    assert new["file"] == str(CARD) and is_the_bark(new, offset=5)
    assert old["file"].startswith(f"{CARD} (replaced, ") and is_the_bark(old)
    assert amr("search", "--index=index", "--like", f"{old['file']}#t=8,13").status == 0

    assert f"forgot {old['file']}" in index("card", "--prune")
    assert names() == [str(CARD)]


def test_the_same_audio_counts_once(amr, index, barking):
    once = [("2024-05-01T05:00:00", 1, 20)]
    wav = save("sounds/card/20240501_053000.wav", barking)
    shutil.copytree("sounds/card", "sounds/backup")
    soundfile.write("sounds/20240501_053000.flac", soundfile.read(wav, dtype="int16")[0], RATE)
    assert totals(amr, "sounds") == once
    shutil.copy(wav, "sounds/a dog.wav")
    assert "3 copied" in index("sounds")
    assert totals(amr, "--index=index") == once

    save("sounds/unfinished/20240501_053000.wav", barking[: 15 * RATE])
    index("sounds")
    assert totals(amr, "--index=index") == once


def test_the_same_silence_at_two_times_is_two_recordings(amr, index):
    for hour in (5, 6, 7):
        os.utime(save(f"card/20240501_0{hour}0000.wav", np.zeros(3 * RATE)), (hour, hour))
        index("card")
        shutil.rmtree("card")
    assert [row[2] for row in totals(amr, "--index=index")] == [3, 3, 3]


def test_clips_are_not_counted_beside_their_recording_and_have_their_own_time(amr, index, barking):
    save("sounds/20240501_055955.wav", barking)
    expected = totals(amr, "sounds")
    (hit,) = amr("search", "sounds", BARK, "--clips=sounds/clips", "--pad=2").lines
    (clip,) = Path("sounds/clips").iterdir()
    shutil.copy(clip, "sounds/renamed.wav")
    index("sounds")
    index("sounds/clips")
    assert totals(amr, "sounds") == totals(amr, "--index=index") == expected
    assert len(amr("search", "sounds", BARK).lines) == 1
    (own,) = amr("search", "sounds/clips", BARK, "--clock").lines
    assert own["time"][:17] == "2024-05-01T06:00:"
    assert float(own["time"][17:]) == pytest.approx(hit["start"] - 5, abs=0.5)


def test_a_changed_file_is_named_though_it_has_no_hit(amr, index, barking, monkeypatch):
    save("sounds/dog.wav", barking)
    for seed in range(3):
        save(f"sounds/quiet{seed}.wav", noise(20, seed))
    index("sounds")
    swap_keeping_size_and_time(Path("sounds/quiet2.wav"), barking[::-1])
    Path("sounds/quiet1.wav").chmod(0o600)
    monkeypatch.setattr("amr_cli.index.index.worthwhile", lambda *_: True)
    (line,) = amr("search", "--index=index", BARK).err.splitlines()
    assert "quiet2.wav: may have changed" in line


def test_new_audio_is_never_used_under_the_old_name(amr, index, barking):
    index(save(CARD, barking))
    edited = barking.copy()
    edited[4 * RATE : 5 * RATE] = 0
    swap_keeping_size_and_time(CARD, edited)
    for output in ("--clips=clips", "--html=a.html", "--plot=a.png"):
        outcome = amr("search", "--index=index", BARK, output)
        assert outcome.status == 2 and "has changed since it was indexed" in outcome.err
    assert not os.path.exists("clips") and "audio/mpeg" not in Path("a.html").read_text()
    assert amr("search", "--index=index", "--like", f"{CARD}#t=8,13").is_one_error("has changed")


def test_a_mark_stays_with_its_recording(index, barking):
    def file_of(mark):
        return Index("index").contents().marked(mark).name

    index(save(CARD, barking[: 15 * RATE]))
    by_path = Mark(CARD.resolve(), 8, 13, True)
    index(save(CARD, barking))
    index(CARD.rename("card/dog.wav"))
    index(save(CARD, noise(20)))
    assert file_of(by_path) == "card/dog.wav"
    os.remove("card/dog.wav")
    index("card", "--prune")
    with pytest.raises(AmrError, match="changed since it was marked"):
        file_of(by_path)


def test_totals_that_leave_out_unfinished_files_exit_with_2(amr, index, barking, monkeypatch):
    index(save("sounds/a.wav", barking))
    save("sounds/b.wav", noise(3))
    with monkeypatch.context() as patch:
        patch.setattr(building, "encode_part", lambda *_: 1 / 0)
        assert amr("index", "sounds", "--out=index").status == 2
    assert amr("search", "--index=index", BARK).status == 0
    outcome = amr("search", "--index=index", BARK, "--count-by=file")
    assert outcome.status == 2 and "not finished" in outcome.err and "a.wav" in outcome.out
    index("sounds")
    assert amr("search", "--index=index", BARK, "--count-by=file").status == 0


def test_prune_spares_a_disk_that_may_be_offline(amr, index):
    index(save("disk/a.wav", noise(2, 1)), save("local/b.wav", noise(2, 2)))
    os.rename("disk", "unplugged")
    assert "kept 1" in index("local", "--prune")
    assert amr("index", "disk", "local", "--out=index", "--prune").status == 2
    assert names() == ["disk/a.wav", "local/b.wav"]
    assert "forgot disk/a.wav" in index("--prune") and names() == ["local/b.wav"]


def test_prune_spares_an_empty_mount_point_inside_the_folder(index):
    index(save("season/disk/may/a.wav", noise(2, 1)), save("season/b.wav", noise(2, 2)))
    os.rename("season/disk/may", "unplugged")
    assert "kept 1 recording of season/disk/may" in index("season", "--prune")
    assert "forgot season/disk/may/a.wav" in index("season/disk", "--prune")
    assert names() == ["season/b.wav"]


def test_a_flipped_bit_is_never_read_as_another_value(index):
    index(save("20240501_053000.wav", noise(12)))
    path = Path("index/catalogue.sqlite")
    healthy = path.read_bytes()

    def read():
        with closing(Catalogue(path)) as catalogue:
            (entry,) = catalogue.entries()
            parts = [part for page in catalogue.coarse_pages() for part in page]
            return vars(entry), catalogue.settings, parts

    expected, noticed = read(), 0
    first = healthy.index(b'{"places"') - 12
    for offset in range(first, healthy.index(b'"id": 1}', first) + 12, 3):
        path.write_bytes(healthy[:offset] + bytes([healthy[offset] ^ 2]) + healthy[offset + 1 :])
        try:
            assert read() == expected
        except AmrError as error:
            noticed += "damaged" in str(error)
    assert noticed > 100


def test_only_damage_is_called_damage(amr, index, monkeypatch):
    """On a SQLite that has neither RETURNING nor serialize, and refuses addresses with a host."""
    connect, refused = sqlite3.connect, ["RETURNING"]

    class Older(sqlite3.Connection):
        serialize = None

        def execute(self, query, *values):
            return super().execute("?!" if any(w in query for w in refused) else query, *values)

    def connect_older(path, *arguments, **options):
        assert not options.get("uri")
        return connect(path, *arguments, **options, factory=Older)

    monkeypatch.setattr(sqlite3, "connect", connect_older)
    index(save("a?b#c%20.wav", noise(2)))
    assert amr("search", "--index=index", BARK).status == 1
    refused.append("blocks")
    outcome = amr("search", "--index=index", BARK)
    assert outcome.is_one_error("syntax error") and "damaged" not in outcome.err


def test_a_mistyped_channel_does_not_stay(amr, index):
    assert amr("index", save("a.wav", noise(2)), "--out=index", "--channel=5").status == 2
    assert "1 new" in index("a.wav")


def test_no_cache_with_an_example(amr, index, fresh_cache):
    index(save("a.wav", noise(2)))
    amr("search", "--index=index", "--like", save("b.wav", noise(2, 1)), "--no-cache")
    assert not list(fresh_cache.glob("features/*"))


@pytest.mark.parametrize("seed", range(6))
def test_any_operations_against_a_plain_model(amr, tmp_path, seed):
    """Each sound has a length of its own, by which the test knows it in the index."""
    rng, root, out = random.Random(seed), tmp_path / "project", tmp_path / "project" / "index"
    sounds = {n: noise(1 + n / 5, seed=n) for n in range(40)}
    unused, files, offline, held = iter(sounds), {}, set(), set()

    def write(path, sound):
        path.parent.mkdir(exist_ok=True)
        soundfile.write(path, sounds[sound], RATE)
        files[path] = sound

    def online():
        return {path: n for path, n in files.items() if path.parent.name not in offline}

    write(root / "local" / "first.wav", next(unused))
    for step in range(24):
        disk = rng.choice([name for name in ("local", "a", "b") if name not in offline])
        fresh = root / disk / f"{step}{rng.choice(['.wav', '.aiff'])}"
        old = rng.choice(sorted(online()))
        kinds = "add copy rename replace delete unplug plug move prune"
        kind = rng.choice(kinds.split()) if step else "add"
        if kind == "add":
            write(fresh, next(unused))
        elif kind == "copy":
            write(fresh, files[old])
        elif kind == "replace":
            write(old, rng.choice([next(unused), rng.choice(sorted(held))]))
        elif kind == "rename" and old.stem != "first":
            files[old.rename(old.with_stem(str(step)))] = files.pop(old)
        elif kind == "delete" and old.stem != "first":
            old.unlink()
            del files[old]
        elif kind == "unplug" and disk != "local" and (root / disk).exists():
            offline.add(disk)
            (root / disk).rename(tmp_path / disk)
        elif kind == "plug" and offline:
            (tmp_path / (disk := min(offline))).rename(root / disk)
            offline.remove(disk)
        elif kind == "move":
            (deeper := root.joinpath(*["deeper"] * rng.randrange(3))).mkdir(
                exist_ok=True, parents=True
            )
            out = out.rename(deeper / f"index{step}")

        outcome = amr("index", *{path.parent for path in online()}, "--out", out)
        assert outcome.status == 0, outcome.err
        held |= set(online().values())
        if kind == "prune":
            assert amr("index", "--out", out, "--prune").status == 0
            held = set(online().values())

        indexed = list(Index(out).contents().files.values())
        numbers = [round(5 * (file.entry.seconds - 1)) for file in indexed]
        assert sorted(numbers) == sorted(held), kind
        for number, file in zip(numbers, indexed, strict=True):
            if number in online().values():
                assert online()[root / file.name] == online()[file.audio()] == number
            elif number in files.values():
                assert file.path.parent.parent == root
            else:
                assert not os.path.exists(file.name)
