"""The file of marks, which is also the user's spreadsheet."""

import csv
import io
import os
import stat
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from amr_cli import AmrError
from amr_cli.review.marks_file import MarksFile
from amr_cli.search.marks import Mark, mark_id, read_sheet
from amr_cli.support.tables import csv_row

ID = "r0123456789"
SURVEY = (
    "Survey of site 4\r\n"
    "file;start;end;verdict;query;Temp (°C);Length;Note;Note;;\r\n"
    "dog.wav;8,0;13,0;right;dog barking;-3,5;=C3-B3;first;second;x1;x2\r\n"
    'dog.wav;1,0;2,0;maybe;dog barking;;;"two\nlines";;;\r\n'
    "Total;;;;;;=SUM(G3:G4);;;;\r\n"
)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "marks.csv"


def mark(path, start, right=True, query="a dog", name="a.wav"):
    return Mark(path.parent / name, start, start + 1.5, right, query, ID, mark_id(name, start))


def spans(path):
    return [found.start for found in read_sheet(path).marks]


@pytest.mark.parametrize(
    ("before", "added"),
    [
        (SURVEY, "a.wav;20,5;22,0;right;a dog;;;;;;;recording: R;id: I;made: M\r\n"),
        (
            "\ufeffQuery\tVerdict\tFile\tStart\tEnd\tID\tMade\tRecording",
            "\na dog\tright\ta.wav\t20.5\t22.0\tI\tM\tR\n",
        ),
        (
            "file;start;end;verdict;query;id;made\nb.wav;1.5;2;no;x",
            "\na.wav;20.5;22.0;right;a dog;I;M;recording: R\n",
        ),
        (
            '"Note, long","file","start","end","verdict","query"\r,b.wav,"1,5",2,no,x\r',
            ',a.wav,"20,5","22,0",right,a dog,recording: R,id: I,made: M\r',
        ),
        (
            "file,start,end,verdict\n",
            "a.wav,20.5,22.0,right,query: a dog,recording: R,id: I,made: M\n",
        ),
        (
            'file,start,end,verdict,query,"Two\nlines",Recording,ID\nb.wav,1,2,y,x,,tape 4,7\n',
            "a.wav,20.5,22.0,right,a dog,,R,I,made: M\n",
        ),
    ],
)
def test_a_mark_adds_one_row_in_the_files_own_dialect(path, before, added):
    path.write_bytes(before.encode())
    marks, new = MarksFile(path), mark(path, 20.5)
    earlier = marks.read().marks
    marks.add(new)
    *_, last = marks.read().marks
    added = added.translate({ord("R"): ID, ord("I"): new.id, ord("M"): last.made})
    assert path.read_bytes() == (before + added).encode() and last == new
    marks.undo("a dog")
    assert path.read_bytes().startswith((before + added).encode()) and marks.read().marks == earlier


def test_rows_that_are_not_marks_are_skipped_and_named(path):
    path.write_text(SURVEY + "dog.wav;x;2;right\ndog.wav;3;2;right\n;;;;\nTotal;;;1\n", newline="")
    sheet = read_sheet(path)
    (only,) = sheet.marks
    assert only == Mark(path.parent / "dog.wav", 8, 13, True, "dog barking", id=only.id)
    places = [problem.split(": ")[0].rsplit(":")[-1] for problem in sheet.problems]
    assert places == ["4", "7", "8"]


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ('a,1,2,right,,"open\nb,3,4,right,,\n', "quote left open"),
        ('a,1,2,right,,"open\nb,3,4,right,,5" high\n', "quote left open"),
        ('a,1,2,right,,"open', "quote left open"),
        ("a,1,2,right,4,\n", "newer amr"),
    ],
)
def test_a_file_that_would_be_misread_is_refused(path, rows, words):
    path.write_text(f"file,start,end,verdict,format,note\n{rows}")
    with pytest.raises(AmrError, match=f"marks.csv:2.*{words}"):
        MarksFile(path)


def test_a_link_and_the_permissions_stay(path, tmp_path):
    real = tmp_path / "elsewhere" / "real.csv"
    MarksFile(real)
    real.chmod(0o640)
    path.symlink_to(real)
    marks = MarksFile(path)
    for start in (1, 5):
        marks.add(mark(path, start))
    marks.undo("a dog")
    assert path.is_symlink() and stat.S_IMODE(real.stat().st_mode) == 0o640 and spans(path) == [1]


def test_names_come_back_as_written(path):
    names = "=1+1, é.wav", "a;=1+1;.wav", "b\r=1+1.wav", '"q".wav'
    written = [mark(path, 1, query='@x "y"', name=name) for name in names]
    marks = MarksFile(path)
    for one in written:
        marks.add(one)
    assert marks.read().marks == written and "'=1+1" in path.read_text()


def test_a_name_that_is_not_utf_8_is_undone(path):
    marks, odd = MarksFile(path), mark(path, 1, name=os.fsdecode(b"caf\xe9.wav"))
    marks.add(odd)
    assert [found.recording for found in marks.read().marks] == [ID]
    marks.undo("a dog")
    assert spans(path) == []


def test_undo_after_a_sort_and_after_a_note(path):
    path.write_text("file,start,end,verdict,query,note\na.wav,9,10.5,right,a dog,mine\n")
    marks = MarksFile(path)
    for start in (5, 1, 9):
        marks.add(mark(path, start))
    marks.add(mark(path, 5, right=False))
    header, *rows = path.read_text().replace("a dog,,", "a dog,loud,").splitlines(True)
    path.write_text(saved := header + "".join(sorted(rows, reverse=True)))
    assert [found.right for found in marks.read().marks if found.start == 5] == [False]
    for _ in range(3):
        marks.undo("a dog")
    assert [(found.start, found.right) for found in marks.read().marks] == [(9, True), (5, True)]
    assert path.read_text().startswith(saved) and marks.restored == 0


def test_marks_are_restored_each_time_an_older_copy_is_saved(path):
    path.write_text("file,start,end,verdict,query,note\na.wav,9,10.5,maybe,a dog,\n")
    marks = MarksFile(path)
    marks.add(mark(path, 1))
    older = path.read_text().replace("right,a dog,", "right,a dog,loud")
    marks.add(mark(path, 5))
    marks.add(mark(path, 9))
    for times in (1, 2):
        path.write_text(older)
        assert [found.start for found in marks.read().marks] == [1, 5, 9]
        assert path.read_text().startswith(older) and marks.restored == 2 * times
    path.unlink()
    marks.add(mark(path, 20))
    assert spans(path) == [1, 5, 9, 20]


@pytest.mark.parametrize(
    ("old", "new", "left"),
    [
        ("6.5,right", "6.5,wrong", [1, 5]),
        ("6.5,right", "6.5,", [1]),
        ("6.5,right", "6.5,maybe", [1]),
        ("5,6.5", "5.5,6", [1, 5.5]),
    ],
)
def test_a_deliberate_edit_stands(path, old, new, left):
    marks = MarksFile(path)
    for start in (1, 5):
        marks.add(mark(path, start))
    path.write_text(edited := path.read_text().replace(old, new))
    marks.read()
    assert path.read_text() == edited and spans(path) == left and marks.restored == 0


def test_two_reviews_lose_nothing(path):
    def review(first):
        marks = MarksFile(path)
        for start in range(first, first + 200, 10):
            marks.add(mark(path, start))
            marks.add(mark(path, start + 3))
            marks.undo("a dog")

    with ThreadPoolExecutor() as pool:
        list(pool.map(review, [0, 1000]))
    assert sorted(spans(path)) == [*range(0, 200, 10), *range(1000, 1200, 10)]


def test_rows_with_no_id_are_one_mark_only_if_their_spans_are_the_same(path):
    rows = "a.wav,8,13,right,x", "a.wav,12,16,right,", "a.wav,8,13,wrong,x", "b.wav,8,13,right,x"
    path.write_text("\n".join(["file,start,end,verdict,query", *rows]))
    marks = MarksFile(path)
    first, typed, other = marks.read().marks
    assert (first.right, typed.query, other.right) == (False, "x", True)
    marks.add(moved := replace(typed, start=14))
    assert MarksFile(path).read().marks == [first, moved, other]


@pytest.mark.parametrize("seed", range(12))
def test_the_file_holds_what_the_person_last_decided(path, seed):
    """Two reviews are open at once. Spans overlap freely, and a spreadsheet saves old copies."""
    rng, decided, copies = Random(seed), {}, []
    reviews, undone = [MarksFile(path), MarksFile(path)], [[], []]
    for step in range(60):
        tab = rng.randrange(2)
        kind = rng.choice(["mark", "mark", "correct", "undo", "restart", "open", "save", "sort"])
        if kind in ("mark", "correct"):
            own_id = rng.choice(sorted(decided)) if decided and kind == "correct" else mark_id(step)
            verdict = rng.choice([True, False, None] if own_id in decided else [True, False])
            new = replace(mark(path, rng.randrange(20) / 2, verdict), id=own_id)
            reviews[tab].add(new)
            undone[tab].append((own_id, decided.get(own_id)))
            decided[own_id] = new
        elif kind == "undo":
            assert bool(reviews[tab].undo("a dog")) == bool(undone[tab])
            decided.update([undone[tab].pop()] if undone[tab] else [])
        elif kind == "restart":
            reviews[tab].read()  # As a review does when it ends.
            reviews[tab], undone[tab] = MarksFile(path), []
        elif kind == "open":
            copies.append(path.read_text())
        elif kind == "save" and copies:
            path.write_text(rng.choice(copies))
            reviews[1 - tab].read()  # As its page does every moment.
        elif kind == "sort":
            header, *rows = path.read_text().splitlines(True)
            path.write_text(header + "".join(rng.sample(rows, len(rows))))
        standing = {own for own in decided.values() if own and own.right is not None}
        assert set(reviews[tab].read().marks) == standing


@given(st.text('a=+-@,;\t\r\n" ', max_size=8), st.sampled_from(",;\t"))
def test_no_file_name_starts_a_formula_whatever_the_separator(name, separator):
    line = csv_row([name, "a dog", 1.5])
    cells = [
        c for row in csv.reader(io.StringIO(line, newline=""), delimiter=separator) for c in row
    ]
    assert not any(cell.lstrip().startswith(tuple("=+-@")) for cell in cells)
    assert next(csv.reader(io.StringIO(line, newline="")))[0].removeprefix("'") == name
