"""A file as users save it gives the clean file's result, or a message that names the cause."""

import numpy as np
import pandas as pd
import pytest

from agents.logs import Log
from ts_gym.data.table import Table
from ts_gym.problems import ShortestPath, TableBandit

CLEAN = "from,to,weight\nHome,Café,1250.5\nCafé,Work,830\nHome,Work,0.25\n"
SAME = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "thousands points": CLEAN.replace(",", ";").replace(".", ",").replace("1250", "1.250"),
    "thousands spaces": CLEAN.replace("1250", "1\xa0250"),
    "thousands commas": CLEAN.replace("1250.5", '"1,250.5"'),
    "byte-order mark": "\ufeff" + CLEAN,
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,\n"),
    "title": "My roads\n\n" + CLEAN,
    "padded title": "My roads,,\n,,\n" + CLEAN,
    "title as wide as the table": "Roads, lanes, and paths\n" + CLEAN,
    "title and semicolons": "Roads, 2024\n" + CLEAN.replace(",", ";"),
    "spaces": CLEAN.replace(",", " , "),
    "decomposed accent": CLEAN.replace("é,Work", "e\u0301,Work"),
    "capitals": CLEAN.replace("from,to,weight", "FROM,To,Weight"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": CLEAN.replace("\n", ",\n").replace("t,\n", "t\n"),
    "index": ",from,to,weight\n0,Home,Café,1250.5\n1,Café,Work,830\n2,Home,Work,0.25\n",
}
REFUSED = {
    "": "has no rows",
    "from,to,weight\n": "has no rows",
    CLEAN.replace(",", " "): "has one column",
    CLEAN.replace("weight", "to"): "two columns named 'to'",
    CLEAN.replace("830", "830,1"): "row 3 of roads.csv has 4 cells",
    CLEAN.replace("Work,830", "830"): "row 3 of roads.csv has 2 cells",
    CLEAN.replace("830", '"830'): "not a well-formed table",
    CLEAN.replace("830", "#DIV/0!"): "column 'weight', row 3 of roads.csv .*DIV",
    CLEAN.replace("830", "830 km"): "column 'weight', row 3 of roads.csv .*830 km",
    "Title\n\n" + CLEAN.replace("830", "x"): "column 'weight', row 5 of roads.csv",
    CLEAN.replace("Home,Work", "HOME,Work"): "row 4 of roads.csv is 'HOME', but .* is 'Home'",
    CLEAN.replace("Café,Work", "?,Work"): "column 'from', row 3 of roads.csv is empty or unknown",
    CLEAN + CLEAN: "row 5 of roads.csv repeats the header",
    CLEAN + "Total,,2080.75\n": "row 5 of roads.csv holds totals",
    "from;to;weight\nHome;Work;1,250\nWork;Home;830\n": "row 2 .* the comma could mark",
    "from;to;weight\nHome;Work;830\nWork;Home;1.250\n": "row 3 .* the point could mark",
}


def as_graph(path):
    problem, _ = ShortestPath.setup(path, "Home", "Work")
    return sorted(problem.graph.edges(data="weight"))


def as_labelled_table(path):
    problem, rows = TableBandit.setup(path, "from")
    return problem.classes, rows.labels.tolist(), rows.features.round(3).astype(float).tolist()


def as_log(path):
    log = Log(path, action="from", reward="weight", context="to")
    return log.arms, log.codes.tolist(), log.rewards.tolist(), log.contexts(log.problem).tolist()


WEIGHTS = np.array([1250.5, 830, 0.25])
STANDARDISED = ((WEIGHTS - WEIGHTS.mean()) / WEIGHTS.std()).round(3).astype("f4").tolist()
FLAGS = [[1, 0], [0, 1], [0, 1]]
RESULTS = {
    as_graph: [("Café", "Work", 830), ("Home", "Café", 1250.5), ("Home", "Work", 0.25)],
    as_labelled_table: (
        ("Café", "Home"),
        [1, 0, 1],
        [[*flags, weight] for flags, weight in zip(FLAGS, STANDARDISED, strict=True)],
    ),
    as_log: (["Café", "Home"], [1, 0, 1], WEIGHTS.tolist(), FLAGS),
}


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding="utf-8"):
        (tmp_path / "roads.csv").write_bytes(text.encode(encoding))
        return tmp_path / "roads.csv"

    return save


@pytest.mark.parametrize("read", RESULTS)
@pytest.mark.parametrize("variant", SAME)
def test_variants_give_the_clean_result(saved, read, variant):
    assert read(saved(SAME[variant])) == RESULTS[read]


@pytest.mark.parametrize("read", RESULTS)
@pytest.mark.parametrize("text", REFUSED, ids=REFUSED.values())
def test_faulty_files_name_the_cause(saved, read, text):
    with pytest.raises(ValueError, match=REFUSED[text]):
        read(saved(text))


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_other_encodings_are_refused(saved, encoding):
    with pytest.raises(ValueError, match="not UTF-8"):
        Table(saved(CLEAN, encoding))


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        (["10", "9", "9.0"], [9, 10]),
        (["9.99", "10"], [9.99, 10]),
        (["007", "7"], ["007", "7"]),
        (["1.10", "1.1"], ["1.1", "1.10"]),
        (["NA", "none", "true"], ["NA", "none", "true"]),
        (["a", "A"], ["A", "a"]),
    ],
)
def test_labels_keep_their_spelling(saved, cells, labels):
    text = "action,reward\n" + "".join(f"{cell},1\n" for cell in cells)
    assert Log(saved(text)).arms == labels


def test_a_file_without_a_header_keeps_its_first_row_and_refuses_a_title(saved):
    rows = "a,,,1\nb,2,3,4\n"
    assert Table(saved(rows), header=False).values(0) == [["a", "b"]]
    with pytest.raises(ValueError, match=r"row 1 of roads.csv looks like a title"):
        Table(saved("Title\n" + rows), header=False)


def test_a_dataframe_s_rows_are_named_by_its_index():
    frame = pd.DataFrame({"size": pd.array([1, None], "Int64")}, index=["ann", "bob"])
    with pytest.raises(ValueError, match="column 'size', row 'bob' of the table is empty"):
        Table(frame).numbers("size")
