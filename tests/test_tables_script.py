"""The benchmark on a folder of tables."""

import runpy

from tests.cases import TESTS


def test_it_finds_labels_with_or_without_a_header_and_leaves_other_files_out(tmp_path, capsys):
    (tmp_path / "named.csv").write_text("size,label\n" + "1,small\n9,large\n" * 50)
    (tmp_path / "bare.csv").write_text("small,1\nlarge,9\n" * 20)
    (tmp_path / "lone.csv").write_text("note\nhello\n")
    main = runpy.run_path(str(TESTS.parent / "scripts" / "tables.py"))["main"]
    main([str(tmp_path), "--shuffles", "1", "--rows", "60", "--only", "forest"])
    printed = capsys.readouterr()
    rows = [line.strip("| ").split(" | ") for line in printed.out.splitlines()[2:]]
    assert [row[:2] for row in rows] == [["bare", "40"], ["named", "60"]]
    assert all(int(row[2].split()[0]) < 12 for row in rows)
    assert "lone.csv is left out" in printed.err
