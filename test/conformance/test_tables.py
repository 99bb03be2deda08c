import numpy as np
import pytest
from harness import FLOATING, assert_equal, random, saved

TABLE = np.array([[1.5, -2, 3e-7], [4, 5.25, 6000]])


@pytest.mark.parametrize("separator", [",", "\t"])
@pytest.mark.parametrize("cells", [["1.5+2j", "3-4j"], ["1e-05", "2e-07"], ["nan", "inf"]])
def test_a_lone_row_of_numbers_with_letters_is_no_header(gpukit, separator, cells):
    expected = np.array([[complex(cell) if "j" in cell else float(cell) for cell in cells]])
    assert_equal(gpukit.array("convert", gpukit.write("a.csv", separator.join(cells) + "\n")), expected)


@pytest.mark.parametrize(
    "text",
    [
        "1.5,-2,3e-7\n4,5.25,6000",
        "\ufeff1.5,-2,3e-7\r\n4,5.25,6000\r\n",
        "1.5,-2,3e-7\r4,5.25,6000\r",
        "1.5\t-2\t3e-7\n4\t5.25\t6000\n",
        "  1.5   -2  3.0D-07\n +4 5.25 6000 \n",
        "1,5;-2;3E-07\n4;5,25;6000\n",
        '"1,5","-2","3e-7"\n"4","5,25","6000"\n',
        "1.5, -2, 3e-7,\n4, 5.25, 6000,\n",
        "Run 7 of 2024\n\na,b,c\n1.5,-2,3e-7\n\n4,5.25,6000\n\n",
        "# made by hand\n1.5,-2,3e-7 # first\n4,5.25,6000\n",
        ",a,b,c\n0,1.5,-2,3e-7\n1,4,5.25,6000\n",
        ",0,1,2\n0,1.5,-2,3e-7\n1,4,5.25,6000\n",
        "sep=;\n1,5;\u22122;3e-7\n4;5,25;6\u00a0000\n\x1a",
        '1.5,-2,3e-7\n4,5.25,"6,000.0"\n',
        "1,5;-2;3e-7\n4;5,25;6.000,0\n",
        "1,5\t-2\t3e-7\n4\t5,25\t6 000\n",
        ";;;\n;a;b;c\n;1,5;-2;3e-7\n;4;5,25;6000\n",
        'name,a,b,c\nsample #1,1.5,-2,3e-7\n"Smith, J.",4,5.25,6000\n',
        "time;a;b;c\n2026-01-02 10:00;1,5;-2;3e-7\n02.01.2026;4;5,25;6000\n",
        "a,b,c,remark\n1.5,-2,3e-7,\n4,5.25,6000,again\n",
        "left 1.5 -2 3e-7\nright 4 5.25 6000\n",
        "A title\n,a,b,c\n0,1.5,-2,3e-7\n1,4,5.25,6000\n",
        "2026 results\nx,y,z\nV,A,s\n1.5,-2,3e-7\n4,5.25,6000\n",
        "| a | b | c |\n|---|---|---|\n| 1.5 | -2 | 3e-7 |\n| 4 | 5.25 | 6000 |\n",
        "a,tint,b,c\n1.5,#f00,-2,3e-7\n4,#0f0,5.25,6000\n",
        'a,b,c,remark\n1.5,-2,3e-7,"two\nlines"\n4,5.25,6000,NA\n',
        'size,a,b,c\n5" disk,1.5,-2,3e-7\n試料 2,4,5.25,6000\n',
        "file,month,a,b,c\n001.tif,2020-01,1.5,-2,3e-7\n002.tif,1 Feb,4,5.25,6000\n",
        '"a" "b" "c"\n"1" 1.5 -2 3e-7\n"2" 4 5.25 6000\n',
        ",400.5,500,600\np,1.5,-2,3e-7\nq,4,5.25,6000\n",
        "Rate,1000,Hz\nChannels,2,both\na,b,c\n1.5,-2,3e-7\n4,5.25,6000\n",
        "Title;;\nx;y;z\n1,5;-2;3e-7\n4;5,25;6000\n",
    ],
)
def test_tables_as_people_save_them(gpukit, text):
    assert_equal(gpukit.read(text), TABLE)


def test_what_a_table_skips_is_mentioned(gpukit):
    assert_equal(gpukit.read("volts\n1\n\n2\nnan\n-inf\n"), np.array([1, 2, np.nan, -np.inf]))
    assert "blank lines" in gpukit.notes
    assert gpukit.read("x,y,\n1,2,\n3,4,\n").shape == (2, 2)
    assert "3 (no values)" in gpukit.notes
    assert gpukit.read("# a\nday,x\nMon,1\nTue,2\n").tolist() == [1, 2]
    assert "1 'day' (text)" in gpukit.notes and "heading or comment" in gpukit.notes


@pytest.mark.parametrize(
    "text, saying",
    [
        ("1,2\n3\n", "line 2, column 2"),
        ("1,2\n3\n4\n", "one number or two"),
        ("1,2,x3\n4,5,6\n", "line 1.*header"),
        ("x1,2\n4,5\n", "line 1.*header"),
        ("1,234\t5\n2,500\t6\n", "thousands"),
        ("1,5;2.5\n", "mixes"),
        ("a;b\n1;2.5\n2;wait\n", "line 2, column 2"),
        ("1,50E-03\n2,25E-03\n", "one number or two"),
        ("Run 1, room 2\n0,05\n2,25\n", "one number or two"),
        ("year;sum\n2020;1.234\n2021;987\n", "1.234.*--decimal"),
        ("1,2\n3,4,5\n", "line 2, column 3"),
        ("1,5%\n2,6%\n", "line 1, column 2"),
        ("1,$5\n2,$6\n", "line 1, column 2"),
    ],
)
def test_tables_that_cannot_be_trusted(gpukit, text, saying):
    gpukit.refuses(text, saying)


@pytest.mark.parametrize("dtype", [*FLOATING, "int32"])
@pytest.mark.parametrize("name, separator", [("t.csv", ","), ("t.tsv", "\t"), ("t.txt.gz", None)])
def test_written_tables_read_back_exactly(gpukit, dtype, name, separator):
    a = random((300, 70), dtype)
    gpukit.run("convert", a, "-o", name)
    wide = a.astype(np.result_type(dtype, "float64"))
    assert_equal(np.loadtxt(gpukit.folder / name, wide.dtype, delimiter=separator), wide)
    assert_equal(gpukit.array("convert", name), wide)


def test_options_settle_what_the_file_does_not(gpukit):
    assert gpukit.read("2020;1.234\n2021;987\n", "--decimal", "comma").tolist() == [[2020, 1234], [2021, 987]]
    text = "Country,2019,2020\nFR,15,25%\nDE,3,4%\n"
    assert gpukit.read(text, "--skip-lines", 1, "--columns", 2).tolist() == [15, 3]


def test_a_late_cell_of_two_lines(gpukit):
    assert gpukit.read("1,x\n" * 50000 + '2,"y\n3,z"\n').sum() == 50002


@pytest.mark.parametrize("shape", [(9000, 11), (2, 60000), (100000,)])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_table_of_many_blocks(gpukit, shape, newline):
    a = random(shape, "float64")
    text = saved(np.savetxt, a, delimiter=",", newline=newline, header="x", comments="")
    assert_equal(gpukit.read(text, "--threads", 3), a)
    (gpukit.folder / "out.npy").unlink()
    lines = text.split(newline.encode())
    for at in (len(a) * 2 // 3 + 1, len(a)):
        lines[at] = b"1?" + lines[at]
    gpukit.refuses(newline.encode().join(lines), f"line {len(a) * 2 // 3 + 2}, column 1")


@pytest.mark.parametrize("shift", range(4))
def test_a_line_end_astride_two_blocks(gpukit, shift):
    assert gpukit.read("1" * shift + "7\r\n" * 400000).shape == (400000,)
    assert not gpukit.notes


def test_late_rows_can_settle_what_commas_mean(gpukit):
    assert gpukit.read("1,250\t2\n" * 100000 + "0,5\t3\n")[[0, -1]].tolist() == [[1.25, 2], [0.5, 3]]
    assert gpukit.read("1.250;2\n" * 100000 + "1.000,5;3\n")[[0, -1]].tolist() == [[1250, 2], [1000.5, 3]]


def test_a_late_complex_cell_makes_all_complex(gpukit):
    assert gpukit.read("1\n" * 400000 + "(2+3j)\n4\n")[[0, -2, -1]].tolist() == [1, 2 + 3j, 4]


NAN = np.nan


@pytest.mark.parametrize(
    "text, expected",
    [
        ("well\tx\nA 1\t0.5\nB 2\t1.5\n", [0.5, 1.5]),
        ("remark,x\ncut 10 20 30,0.5\ncut 11 21 31,1.5\n", [0.5, 1.5]),
        ("day\tx\n03 May 2025\t0.5\n04 May 2025\t1.5\n", [0.5, 1.5]),
        ("\tsample name\tx\n0\ta b\t0.5\n1\tc d\t1.5\n", [0.5, 1.5]),
        ("tags,x\na;3;b,0.5\nc;4;d,1.5\n", [0.5, 1.5]),
        ("x,flat,y\n1.5,7 Mill Lane #2,2\n3,9 Mill Lane #4,4\n", [[1.5, 2], [3, 4]]),
        ("a,b\nNA,1.5\n#N/A,null\n,N/A\n2,3\n", [[NAN, 1.5], [NAN, NAN], [NAN, NAN], [2, 3]]),
        ("a,b\n,\n1.5,2\n,\n3,4\n", [[NAN, NAN], [1.5, 2], [NAN, NAN], [3, 4]]),
        ("who,x\nann,\nbob,1.5\n,\n", [NAN, 1.5]),
        ("a,b,c\n,1.5,\n,2.5,\n", [[NAN, 1.5, NAN], [NAN, 2.5, NAN]]),
        ('x\n""\n1.5\n""\n', [NAN, 1.5, NAN]),
        ("1\t\t3\n\t5\t6\n", [[1, NAN, 3], [NAN, 5, 6]]),
        ("kind,x,sex\noak,1.5,NA\nelm,NA,male\n", [1.5, NAN]),
        ("x,note\n" + "1.5,\n" * 9000 + "1.5,late\n", [1.5] * 9001),
        ("x,y\n" + "1.5,\n" * 9000 + "1.5,2\n", [[1.5, NAN]] * 9000 + [[1.5, 2]]),
        (" 1.0E+00 2.5-120\n 2.0E+00 -7.0+105\n", [[1, 2.5e-120], [2, -7e105]]),
        ('"2019","2020"\n5,6\n', [[5, 6]]),
        ("0,1,2\n3,4,5\n", [[0, 1, 2], [3, 4, 5]]),
        ("0,1\n1,0\n", [[0, 1], [1, 0]]),
        ("2019,2020\n2021,2022\n", [[2019, 2020], [2021, 2022]]),
        ("# Created by Octave\n# name: a\n# type: matrix\n# rows: 1\n# columns: 2\n 1 2\n", [[1, 2]]),
        ("bar,x\nfull" + "#" * 300000 + ",1.5\n", [1.5]),
        ("x;y\n9,5E-01;1\nNA;2\n", [[0.95, 1], [NAN, 2]]),
        ("x\ty\n9,5E-01\t1\nNA\t2\n", [[0.95, 1], [NAN, 2]]),
        ("x;y\n9.5E-01;1.234\nNA;2\n", [[0.95, 1.234], [NAN, 2]]),
        ("section;x\n1.5;0,5\n1.5.2;2\n", [0.5, 2]),
    ],
    ids=range(26),
)
def test_labels_and_gaps(gpukit, text, expected):
    assert_equal(gpukit.read(text), np.array(expected, float))


@pytest.mark.parametrize(
    "text, saying, options, expected",
    [
        ("0,1\n0.5,1.5\n", "header", ["--skip-lines", 1], [[0.5, 1.5]]),
        ("0\n0.5\n", "header", ["--skip-lines", 0], [0, 0.5]),
        ("0,1,2\n7,3,9\n", "header", ["--skip-lines", 1], [[7, 3, 9]]),
        ("land,2019,2020\nPeru,5,6\n", "header", ["--skip-lines", 1], [[5, 6]]),
        ("nm,400,500\n1,0.5,0.7\n", "header", ["--skip-lines", 1], [[1, 0.5, 0.7]]),
        ("level\nunknown\n2.5\n", "line 2", ["--skip-lines", 2], [2.5]),
        ("x\ty\n1\t5\t6\n2\t7\t8\n", "--columns 2-3", ["--columns", "2-3"], [[5, 6], [7, 8]]),
        ("x\n1 0.5\n2 0.7\n", "--columns 2\\.", ["--columns", "2"], [0.5, 0.7]),
        ("x\n1,0.5\n2,0.7\n", "--columns 2\\.", ["--columns", "2"], [0.5, 0.7]),
        ("x y\n7 0.5 3\n2 0.7 4\n", "--columns 2-3", ["--columns", "2-3"], [[0.5, 3], [0.7, 4]]),
        ("spectrum\n400 0.5\n410 0.7\n", "--skip-lines 1", ["--skip-lines", 1], [[400, 0.5], [410, 0.7]]),
        ("volts\n1,5\n2,25\n", "decimal comma", ["--separator", "semicolon"], [1.5, 2.25]),
        ('volts\n1,5\n""\n2,25\n', "decimal comma", ["--separator", "semicolon"], [1.5, NAN, 2.25]),
        ("1.234;5.678\n", "thousands", ["--decimal", "point"], [[1.234, 5.678]]),
        ("tint,x\nred,1.5\n#0f0,2.5\n", "line 3.*comment", ["--no-comments"], [1.5, 2.5]),
        ("a,b\n1.5,2\n,\n", "--empty-rows", ["--empty-rows", "skip"], [[1.5, 2]]),
        (",\n1.5,2\n", "--empty-rows", ["--empty-rows", "keep"], [[NAN, NAN], [1.5, 2]]),
        ("a,b\n" + "wait,1\n" * 9000 + "7,1\n", "'wait'.*--columns", ["--columns", "b"], [1] * 9001),
        ("a,b\n1.5,2\n3,1.#INF\n", "#INF", ["--columns", "a"], [1.5, 3]),
        (f"t,x\n{2**60 + 1},0.5\n", r"2\^53", ["--columns", "t"], [2**60 + 1]),
    ],
    ids=range(20),
)
def test_what_is_in_doubt_names_the_option_that_settles_it(gpukit, text, saying, options, expected):
    gpukit.refuses(text, saying)
    np.testing.assert_array_equal(gpukit.read(text, *options), expected)


@pytest.mark.parametrize("name", ["t.csv", "t.tsv"])
def test_a_table_without_rows_reads_back(gpukit, name):
    gpukit.run("measure", np.zeros((4, 5), "int32"), "-o", name)
    assert gpukit.array("convert", name, "--columns", "label,size").shape == (0, 2)
    assert gpukit.array("eval", "sum(t.size)", f"t={name}") == 0


def test_long_integers_keep_their_digits(gpukit):
    assert_equal(gpukit.read(f"{2**60 + 1},-5\n"), np.array([[2**60 + 1, -5]]))
    assert_equal(gpukit.read(f"{2**64 - 1}\n5\n"), np.array([2**64 - 1, 5], "uint64"))
    assert_equal(gpukit.read(f"{-(2**63) + 1};1 234\n"), np.array([[-(2**63) + 1, 1234]]))
    (gpukit.folder / "out.npy").unlink()
    for beside in ('""', "-1", "nan", "2j"):
        gpukit.refuses(f"t\n{2**64 - 1}\n{beside}\n5\n", r"2\^53")


def test_text_that_is_no_single_whole_table(gpukit):
    gpukit.refuses("# name: a\n# type: scalar\n1\n\n# name: b\n# type: scalar\n2\n", "Octave")
    whole = saved(np.savetxt, random((20, 2)), delimiter=",")
    assert gpukit.read(whole[:-1]).shape == (20, 2)
    gpukit.refuses(whole[:-5], "cut short")


@pytest.mark.parametrize(
    "words, expected",
    [
        (["convert"], 'a,"b, c",d\n1,5,2\n4,3,6\n'),
        (["convert", "--no-header"], "1,5,2\n4,3,6\n"),
        (["convert", "--columns", "d,a"], "d,a\n2,1\n6,4\n"),
        (["eval", "x * 2", "x=_"], 'a,"b, c",d\n2,10,4\n8,6,12\n'),
        (["slice", "1:,::-2"], "d,a\n6,4\n"),
        (["slice", ":,2", "then", "sort", "--descending"], "d\n6\n2\n"),
        (["select", "x[:, 0] > 2"], 'a,"b, c",d\n4,3,6\n'),
        (["sort"], "1,2,5\n3,4,6\n"),
        (["transpose"], "1,4\n5,3\n2,6\n"),
    ],
)
def test_names_stay_with_their_columns(gpukit, words, expected):
    gpukit.run("convert", gpukit.write("t.csv", 'a,"b, c",d\n1,5,2\n4,3,6\n'), "then", *words, "-o", "out.csv")
    assert (gpukit.folder / "out.csv").read_text() == expected


@pytest.mark.parametrize("extension", ["csv", "tsv", "txt"])
def test_own_tables_read_back_whatever_their_first_line(gpukit, extension):
    for names in (["=1+1", "a b"], ["10", "2.5"], ["#", 'x"y']):
        gpukit.run("convert", np.array([(1.5, 2)], [(name, "f8") for name in names]), "-o", f"t.{extension}")
        assert gpukit.array("convert", f"t.{extension}").tolist() == [[1.5, 2]]
        assert gpukit.json("info", f"t.{extension}")["result"]["columns"] == [n.replace("=", "'=") for n in names]
    for a in (np.array([[0, 1, 2], [0.5, 0.25, 0.75]]), np.array([0, 0.5]), np.array([[2019.0, 2020], [3, 4]])):
        gpukit.run("convert", a, "-o", f"t.{extension}")
        assert_equal(gpukit.array("convert", f"t.{extension}"), a)


@pytest.mark.parametrize("last, rows", [("Grand Total,3.5,", 2), ("Sum,3.5,7", 2), ("Total,9,7", 3), ("Oslo,3.5,7", 3)])
def test_a_row_of_totals(gpukit, last, rows):
    table = gpukit.read(f"city,a,b\nRome,1,3\nBern,2.5,4\n{last}\n", "--index", "city")
    assert table[:2].tolist() == [[1, 3], [2.5, 4]]
    assert (len(table), "sum of the others" in gpukit.notes) == (rows, rows == 2)
