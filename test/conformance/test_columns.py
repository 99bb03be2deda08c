"""Columns and rows by name."""

import numpy as np
import pytest
from harness import backends

TABLE = 'city,price,unit price,size\nOslo,3,0.5,10\n"Rome, IT",NA,0.25,20\n=Bern,1,2,60\nGraz,3,1,\n'


def text_of(gpukit, command, *arguments):
    gpukit.write("t.csv", TABLE)
    gpukit.run(command, *arguments, "-o", "out.csv")
    return (gpukit.folder / "out.csv").read_text().splitlines()


def test_columns_in_expressions(gpukit):
    assert text_of(gpukit, "eval", "t.price * t['unit price']", "t=t.csv") == ["1.5", "nan", "2", "3"]
    assert text_of(gpukit, "eval", "t.size", "t=t.csv") == ["10", "20", "60", "nan"]
    assert "Did you mean price?" in gpukit.run("eval", "x.prize", "t.csv", code=2).stderr


def test_missing_values(gpukit):
    assert text_of(gpukit, "convert", "t.csv", "--missing", "drop")[1:] == ["3,0.5,10", "1,2,60"]
    assert text_of(gpukit, "convert", "t.csv", "--missing", "drop", "--columns", "size") == ["size", "10", "20", "60"]
    gpukit.write("t.csv", TABLE)
    filled = gpukit.array("convert", "t.csv", "--missing", "mean")
    assert (filled[1, 0], filled[3, 2]) == (pytest.approx(7 / 3), 30)
    gpukit.fails(
        2,
        "convert",
        gpukit.write("t.csv", "a,b\n1,\n2,3\n"),
        "--missing",
        "drop",
        "-q",
        "-o",
        "t.csv",
        saying="would lose",
    )


@backends
@pytest.mark.parametrize(
    "chain, rows",
    [
        ("convert", ["Oslo,3,0.5,10", '"Rome, IT",nan,0.25,20', "'=Bern,1,2,60", "Graz,3,1,nan"]),
        ("convert --missing drop", ["Oslo,3,0.5,10", "'=Bern,1,2,60"]),
        ("eval nansum(x,axis=1)", ["Oslo,13.5", '"Rome, IT",20.25', "'=Bern,63", "Graz,4"]),
        ("eval x.price[::-1]", ["3", "1", "nan", "3"]),
        ("eval nanmax(x,axis=0)", ["3", "2", "60"]),
        ("select x.price>2", ["Oslo,3,0.5,10", "Graz,3,1,nan"]),
        ("slice ::-3,0", ["Graz,3", "Oslo,3"]),
        ("sort --by price then slice :,1", ["'=Bern,2", "Oslo,0.5", "Graz,1", '"Rome, IT",0.25']),
        ("sort --by 3 --descending then slice :2", ["'=Bern,1,2,60", '"Rome, IT",nan,0.25,20']),
        ("transpose then slice 1", ["0.5", "0.25", "2", "1"]),
    ],
)
def test_rows_keep_their_names(gpukit, backend, chain, rows):
    words = ["t.csv", "then", *chain.split(), "--index", "city", "--no-header", "--backend", backend, "--verify"]
    assert text_of(gpukit, "convert", *words) == rows


def test_resample_says_that_it_loses_the_index(gpukit):
    gpukit.write("t.csv", "time,volts\n" + "".join(f"{i},{i % 5}\n" for i in range(40)))
    assert gpukit.array("resample", "t.csv", "--index", "time", "--rate", 4, "--to", 2).size == 20
    assert "the column of --index is left out" in gpukit.notes


def test_the_index_has_a_title_and_may_be_numbers(gpukit):
    gpukit.write("n.csv", "v,id\n5,007\n6,-2\n")
    gpukit.run("eval", "2*x", "n.csv", "--index", "id", "-o", "out.csv")
    assert (gpukit.folder / "out.csv").read_text() == "id,v\n007,10\n-2,12\n"
    gpukit.fails(2, "convert", "n.csv", "--index", "ids", saying="--index names 'ids'.*Did you mean id")


@backends
def test_sorting_a_structured_array(gpukit, backend):
    records = np.array([(3, 1.5), (-1, 2.5), (3, 0.5)], [("k", "<i4"), ("v", "<f4")])
    options = ["--by", "k", "--backend", backend, "--verify"]
    assert gpukit.array("sort", records, *options).tolist() == records[[1, 0, 2]].tolist()
    assert gpukit.array("sort", records, *options, "--indices", "--descending").tolist() == [0, 2, 1]


def test_tables_that_do_not_line_up(gpukit):
    gpukit.write("a.csv", "id,p,q\nk,1,NA\nl,2,2\nm,3,3\n")
    gpukit.write("b.csv", "id,q,p\nl,1,1\nk,2,2\nm,3,NA\n")
    both = ["x=a.csv", "y=b.csv", "-q"]
    assert "columns in different orders" in gpukit.run("eval", "x - y", *both, code=2).stderr
    assert gpukit.array("eval", "x.p - y.p", *both)[:2].tolist() == [0, 0]
    for words in (
        ["eval", "x.p - y.p", *both],
        ["concat", "--axis", 1, "a.csv", "b.csv", "-q"],
        ["solve", "a.csv", "b.csv", "-q"],
    ):
        gpukit.fails(2, *words, "--index", "id", saying="a.csv has the row 'k' where b.csv has 'l'")
        gpukit.fails(2, *words, "--missing", "drop", saying="left different rows out")
    gpukit.fails(2, "eval", "x[1:]", "a.csv", "--index", "id", "-q", "-o", "a.csv", saying="would lose the names")


def test_missing_values_in_a_structured_array(gpukit):
    records = np.array([(1, 1.5), (2, np.nan), (3, 0.5)], [("k", "<i2"), ("v", "<f4")])
    assert gpukit.array("convert", records, "--missing", "drop").tolist() == [(1, 1.5), (3, 0.5)]
    assert gpukit.array("convert", records, "--missing", "mean").tolist() == [(1, 1.5), (2, 1), (3, 0.5)]
    assert gpukit.array("pad", records[:1], "--width", "0:1").tolist() == [(1, 1.5), (0, 0)]
