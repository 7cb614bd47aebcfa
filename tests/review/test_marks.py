"""The file of marks, which is also the user's spreadsheet."""

import csv
import io
import os
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from amr_cli import AmrError
from amr_cli.review.marks_file import MarksFile
from amr_cli.search.marks import Mark, latest, read_sheet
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
    return Mark(path.parent / name, start, start + 1.5, right, query, ID)


def spans(path):
    return [found.start for found in read_sheet(path).marks]


@pytest.mark.parametrize(
    ("before", "added"),
    [
        (SURVEY, "a.wav;20,5;22,0;right;a dog;;;;;;\r\n"),
        ("\ufeffQuery\tVerdict\tFile\tStart\tEnd", "\na dog\tright\ta.wav\t20.5\t22.0\n"),
        ("file;start;end;verdict;query\nb.wav;1.5;2;no;x", "\na.wav;20.5;22.0;right;a dog\n"),
        (
            '"Note, long","file","start","end","verdict","query"\r,b.wav,"1,5",2,no,x\r',
            ',a.wav,"20,5","22,0",right,a dog\r',
        ),
        ("file,start,end,verdict\n", "a.wav,20.5,22.0,right,query: a dog\n"),
        (
            'file,start,end,verdict,query,"Two\nlines",Recording\nb.wav,1,2,y,x,,tape 4\n',
            f"a.wav,20.5,22.0,right,a dog,,{ID}\n",
        ),
    ],
)
def test_a_mark_adds_one_row_in_the_files_own_dialect(path, before, added):
    path.write_bytes(before.encode())
    marks, new = MarksFile(path), mark(path, 20.5)
    marks.add(new, needs_recording=False)
    assert path.read_bytes() == (before + added).encode()
    last = read_sheet(path).marks[-1]
    assert (last.path, last.span, last.query) == (new.path, new.span, new.query)
    marks.remove(new)
    assert path.read_bytes().decode().rstrip("\r\n") == before.rstrip("\r\n")


def test_rows_that_are_not_marks_are_skipped_and_named(path):
    path.write_text(SURVEY + "dog.wav;x;2;right\ndog.wav;3;2;right\n;;;;\nTotal;;;1\n", newline="")
    sheet = read_sheet(path)
    assert sheet.marks == [Mark(path.parent / "dog.wav", 8, 13, True, "dog barking")]
    places = [problem.split(": ")[0].rsplit(":")[-1] for problem in sheet.problems]
    assert places == ["4", "7", "8"]


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ('a,1,2,right,,"open\nb,3,4,right,,\n', "quote left open"),
        ('a,1,2,right,,"open\nb,3,4,right,,5" high\n', "quote left open"),
        ('a,1,2,right,,"open', "quote left open"),
        ("a,1,2,right,3,\n", "newer amr"),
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
        marks.add(mark(path, start), False)
    marks.remove(mark(path, 1))
    assert path.is_symlink() and stat.S_IMODE(real.stat().st_mode) == 0o640 and spans(path) == [5]


def test_names_come_back_as_written(path):
    names = "=1+1, é.wav", "a;=1+1;.wav", "b\r=1+1.wav", '"q".wav'
    written = [mark(path, 1, query='@x "y"', name=name) for name in names]
    marks = MarksFile(path)
    for one in written:
        marks.add(one, False)
    assert marks.read().marks == written and "'=1+1" in path.read_text()


def test_a_name_that_is_not_utf_8_is_undone(path):
    marks, odd = MarksFile(path), mark(path, 1, name=os.fsdecode(b"caf\xe9.wav"))
    marks.add(odd, False)
    assert [found.recording for found in marks.read().marks] == [ID]
    marks.remove(odd)
    assert spans(path) == []


def test_undo_after_a_sort_and_after_a_note(path):
    path.write_text("file,start,end,verdict,query,note\na.wav,9,10.5,right,a dog,mine\n")
    marks = MarksFile(path)
    for start in (5, 1, 9):
        marks.add(mark(path, start), False)
    path.write_text(  # As a spreadsheet saves it: sorted, with other numbers, and a new note.
        "file;start;end;verdict;query;note\na.wav;1;2,5;right;a dog;\n"
        "a.wav;5;6,5;right;a dog;loud\n"
        "a.wav;9;10,5;right;a dog;\na.wav;9;10,5;right;a dog;mine\n"
    )
    marks.remove(mark(path, 9))
    marks.remove(mark(path, 1))
    with pytest.raises(AmrError, match="has a note"):
        marks.remove(mark(path, 5))
    assert path.read_text().splitlines()[1:] == [
        "a.wav;5;6,5;right;a dog;loud",
        "a.wav;9;10,5;right;a dog;mine",
    ]
    assert marks.own_marks == [] and marks.restored == 0


def test_marks_are_restored_each_time_an_older_copy_is_saved(path):
    path.write_text("file,start,end,verdict,query,note\na.wav,9,10.5,maybe,a dog,\n")
    marks = MarksFile(path)
    marks.add(mark(path, 1), False)
    older = path.read_text().replace("right,a dog,", "right,a dog,loud")
    marks.add(mark(path, 5), False)
    marks.add(mark(path, 9), False)
    for times in (1, 2):
        path.write_text(older)
        assert [found.start for found in marks.read().marks] == [1, 5, 9]
        assert path.read_text().startswith(older) and marks.restored == 2 * times
    path.unlink()
    marks.add(mark(path, 20), False)
    assert spans(path) == [1, 5, 9, 20]


@pytest.mark.parametrize(
    ("old", "new", "left"),
    [
        (f"a.wav,1,2.5,right,a dog,1,{ID}\n", "", [5]),
        ("6.5,right", "6.5,wrong", [1, 5]),
        ("6.5,right", "6.5,", [1]),
        ("5,6.5", "5.5,6", [1, 5.5]),
    ],
)
def test_a_deliberate_edit_stands(path, old, new, left):
    marks = MarksFile(path)
    for start in (1, 5):
        marks.add(mark(path, start), False)
    path.write_text(edited := path.read_text().replace(old, new))
    marks.read()
    assert path.read_text() == edited and spans(path) == left and marks.restored == 0


def test_two_reviews_lose_nothing(path):
    def review(first):
        marks = MarksFile(path)
        for start in range(first, first + 400, 10):
            marks.add(mark(path, start), False)
            marks.add(mark(path, start + 3), False)
            marks.remove(mark(path, start + 3))

    with ThreadPoolExecutor() as pool:
        list(pool.map(review, [0, 1000]))
    assert sorted(spans(path)) == [*range(0, 400, 10), *range(1000, 1400, 10)]


def test_the_last_mark_of_a_hit_counts(path):
    first, other = Mark(path, 8, 13, True), Mark(path, 12.5, 16, True)
    trimmed, elsewhere = Mark(path, 9, 9.5, False), Mark(path.parent, 8, 13, True)
    found = latest([first, other, elsewhere, trimmed], lambda mark: mark.path)
    assert found == [other, trimmed, elsewhere]


@given(st.text('a=+-@,;\t\r\n" ', max_size=8), st.sampled_from(",;\t"))
def test_no_file_name_starts_a_formula_whatever_the_separator(name, separator):
    line = csv_row([name, "a dog", 1.5])
    cells = [
        c for row in csv.reader(io.StringIO(line, newline=""), delimiter=separator) for c in row
    ]
    assert not any(cell.lstrip().startswith(tuple("=+-@")) for cell in cells)
    assert next(csv.reader(io.StringIO(line, newline="")))[0].removeprefix("'") == name
