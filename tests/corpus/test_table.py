"""The table reader, through the lists that stand on it."""

import csv
import io
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from sv_gmm.corpus.lists import read_trials, read_utterances, write_trials
from sv_gmm.corpus.scores import read_scores, write_scores
from sv_gmm.corpus.types import Trials
from sv_gmm.errors import ListError

ROWS = [("ann", "a/1.wav", True), ("ann", "b/my  声, 2.wav", False), ("Zoë", "a/1.wav", False)]
reuses_folder = settings(
    suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=150
)


def rows_of(trials):
    return [(*pair, label) for pair, label in zip(trials.pairs(), trials.is_target, strict=True)]


@reuses_folder
@given(
    delimiter=st.sampled_from(" \t,;"),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    bom=st.sampled_from(["", "\ufeff"]),
    title=st.sampled_from([[], [["Trials of the spring test"]], [["Exported 2024/05/01"], []]]),
    header=st.sampled_from([[], [["Model", "Test", "Label"]], [["Sprecher", "Datei", "Art"]]]),
    labels=st.sampled_from([("nontarget", "target"), ("NonTarget", "Target"), ("0", "1")]),
    slash=st.sampled_from("/\\"),
    padding=st.integers(0, 2),
)
def test_however_a_list_is_saved(
    save, delimiter, newline, quoting, bom, title, header, labels, slash, padding
):
    rows = [[model, test.replace("/", slash), labels[label]] for model, test, label in ROWS]
    rows.insert(2, ["", "", ""])
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator=newline, quoting=quoting)
    writer.writerows(row + [""] * padding for row in [*title, *header, *rows])
    assert rows_of(read_trials(save(bom + text.getvalue()))) == ROWS


@pytest.mark.parametrize(
    "text",
    [
        "ann a/1.wav target\nann b/my  声, 2.wav nontarget\nZoë a/1.wav nontarget",
        "# typed\nann\ta/1.wav\ttarget\n ann\tb/my  声, 2.wav\timp \nZoë   a/1.wav  0\n\n",
        'ann, a/1.wav, TRUE\nann, "b/my  声, 2.wav", FALSE\nZoë, a/1.wav, FALSE\n',
        "label;note;path;speaker\n1;;a/1.wav;ann\n0;x;b/my  声, 2.wav;ann\n0;;a/1.wav;Zoë\n",
        "1 ann a/1.wav\n0 ann b/my  声, 2.wav\n0 Zoë a/1.wav\n",
    ],
)
def test_lists_as_typed(save, text):
    assert rows_of(read_trials(save(text))) == ROWS


@pytest.mark.parametrize(
    ("line", "model"), [("ann my b.wav target f", "ann"), ("my a.wav my b.wav", "my a.wav")]
)
def test_a_suffix_ends_a_path_with_spaces(save, line, model):
    assert list(read_trials(save(line)).pairs()) == [(model, "my b.wav")]


@pytest.mark.parametrize("first", ["m9 t9 tagret", "m1 t9", "m9 x.wav", "m9 t1 ?", "m9 t9"])
def test_a_damaged_first_row_is_no_title(save, first):
    with pytest.raises(ListError, match="line 1"):
        read_trials(save(f"{first}\nm1 t1 target\nm1 t2 nontarget\nm2 t1 nontarget\n"))


def test_a_skipped_title_is_reported(save, caplog):
    assert len(read_utterances(save("Our recordings\nann a.wav\nbob b.wav\n"))) == 2
    assert "line 1: skipped as a title: 'Our recordings'" in caplog.text


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("model test label\n", "no rows"),
        ("m a target\n\nm b maybe\nm c target\n", "line 3: the label must be"),
        ("a t1.wav positive\na t2.wav negative\n", "line 1: the label must be .* not 'positive'"),
        ("positive a.wav b.wav\n", "line 1: the label must be"),
        ("a t1.wav\n" * 200 + "a t2.wav positive\n", "line 201: expected 'model test'"),
        ("m,a,target\nm,,target\nm,c,target\n", "line 2: the test is missing"),
        ("m a target\nm b target\nm a nontarget\n", "line 3: .* both target and nontarget"),
        ("m a.wav target\nmodel test label\nm b.wav target\n", "line 1: .* above the header"),
        ("m é target".encode("cp1252"), "not UTF-8"),
        ("m a target".encode("utf-16-le"), "not UTF-8"),
        pytest.param("x" * 70_000, "characters long", id="long"),
    ],
)
def test_errors_name_the_line_and_cause(save, content, cause):
    with pytest.raises(ListError, match=f"list.txt.*{cause}"):
        read_trials(save(content))


pieces = st.sampled_from([*' \t,;"#/:a1声', ".wav", "target", "b"])
ids = st.lists(pieces, min_size=1, max_size=5).map("".join).map(str.strip).filter(bool)


@reuses_folder
@given(st.dictionaries(st.tuples(ids, ids), st.floats(-1e30, 1e30), min_size=1), st.booleans())
def test_written_scores_read_back(tmp_path, scored, decide):
    trials = Trials.of((*pair, score > 0) for pair, score in scored.items())
    scores = np.array(list(scored.values()))
    write_scores(tmp_path / "scores", trials, scores, scores > 0 if decide else None)
    assert read_scores(tmp_path / "scores", trials).tolist() == scores.tolist()


@reuses_folder
@given(st.dictionaries(st.tuples(ids, ids), st.booleans(), min_size=1))
def test_written_trials_read_back(tmp_path, labelled):
    rows = [(*pair, label) for pair, label in labelled.items()]
    write_trials(tmp_path / "key", Trials.of(rows))
    assert rows_of(read_trials(tmp_path / "key")) == rows


@reuses_folder
@given(
    st.lists(pieces | st.sampled_from([*"\n\r\x0c\x85\\", "model ", "test "]), max_size=30).map(
        "".join
    )
)
def test_any_text_gives_rows_or_a_list_error(save, text):
    with suppress(ListError):
        assert 0 < len(read_trials(save(text))) <= len(text.splitlines())
    with suppress(ListError):
        assert 0 < len(read_utterances(save(text))) <= len(text.splitlines())


@pytest.mark.parametrize("gap", [" ", "\t", ",", ";"])
@pytest.mark.parametrize("odd", ["", "\n", ",,\n", "# a note\n", '"m 1"{0}t{0}target\n'])
def test_a_long_list_reads_as_its_lines_do(tmp_path, gap, odd):
    pairs = [(f"m{row % 7}", f"t{row}") for row in range(6000)]
    lines = [f"{model}{gap}{test}{gap}target\n" for model, test in pairs]
    lines.insert(3000, odd.format(gap))
    (path := tmp_path / "long").write_text("".join(lines).rstrip())
    expected = pairs[:3000] + [("m 1", "t")] * ('"' in odd) + pairs[3000:]
    assert list(read_trials(path).pairs()) == expected

    # A cell on the wrong line leaves the number of cells as it was.
    lines[5000:5002] = [f"m{gap}target\n", f"m{gap}t{gap}u{gap}target\n"]
    path.write_text("".join(lines))
    with pytest.raises(ListError, match=f"line {5000 + bool(odd)}:"):
        read_trials(path)
