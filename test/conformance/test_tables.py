import numpy as np
import pytest
from harness import FLOATING, assert_equal, random, saved

TABLE = np.array([[1.5, -2, 3e-7], [4, 5.25, 6000]])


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
        "Run 7 of 2024\n\na,b,c\n1.5,-2,3e-7\n,,\n4,5.25,6000\n\n",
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
    assert len(gpukit.report["notes"]) == 2
    assert gpukit.read("x,y,z\n1,2,\n3,4,\n").shape == (2, 2)
    assert "3 'z' (no values)" in gpukit.notes
    assert gpukit.read("# a\nday,x\nMon,1\nTue,2\n").tolist() == [1, 2]
    assert "1 'day' (text)" in gpukit.notes and "1 comment" in gpukit.notes


@pytest.mark.parametrize(
    "text, saying",
    [
        ("1,2\n3\n", "line 2, column 2"),
        ("1,2,3\n4,,6\n", "line 2, column 2.*empty"),
        ("1,2,x3\n4,5,6\n", "line 1, column 3"),
        ("x1,2\n4,5\n", "line 1, column 1"),
        ("1\t\t3\n\t5\t6\n", "line 1, column 2"),
        ("NA\n1\n", "line 1, column 1"),
        ("1\n#N/A\n2\n", "line 2"),
        ("1,234\t5\n2,500\t6\n", "thousands"),
        ("1,5;2.5\n", "mixes"),
        ("name,v\na,1.5\nb,NA\nc,2.5\n", "line 3, column 2"),
        ("name,v\na,1.5\nb,\nc,2.5\n", "line 3, column 2"),
        ("day,mean\n2026-01-01,\n2026-01-02,2.5\n", "line 2, column 2"),
        ('v\n1.5\n""\n3\n', "line 3, column 1"),
        ("1,50E-03\n2,25E-03\n", "one number or two"),
        ("Run 1, room 2\n0,05\n2,25\n", "one number or two"),
        ("year;sum\n2020;1.234\n2021;987\n", "line 2, column 2.*--decimal"),
        ("1,2\n3,4,5\n", "line 2, column 3"),
        ("a,b,c\n1,,3\n4,,6\n", "line 2, column 2.*empty"),
        ("1,5%\n2,6%\n", "line 1, column 2"),
        ("1,$5\n2,$6\n", "line 1, column 2"),
        ("a,b,c\n" + "1,2,\n" * 300 + "1,2,3\n", "line 302, column 3"),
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
    assert gpukit.read(text.replace("%", "")).shape == (3, 2)
    assert "--skip-lines 1" in gpukit.notes


def test_a_late_cell_of_two_lines(gpukit):
    assert gpukit.read("1,x\n" * 50000 + '2,"y\n3,z"\n').sum() == 50002


def test_one_column_with_commas_is_pointed_out(gpukit):
    assert gpukit.read("volts\n1,5\n2,25\n").tolist() == [[1, 5], [2, 25]]
    assert "--separator" in gpukit.notes
    assert gpukit.read("volts\n1,5\n2,25\n", "--separator", "semicolon").tolist() == [1.5, 2.25]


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
