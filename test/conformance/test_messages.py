"""Messages as their reader meets them: which stage failed, shapes and counts in words, and advice that works."""

import re
import shlex

import numpy as np
import pytest
import tifffile
from harness import ROOT, Tool, help_of, random
from scipy.io import wavfile

SOURCES = ROOT / "lib/ops"
in_a_checkout = pytest.mark.skipif(not SOURCES.exists(), reason="a bundle has no sources")

ARRAYS = {
    "vector": random((256,)),
    "column": random((256, 1)),
    "matrix": random((12, 8)),
    "square": random((8, 8)),
    "weights": random((3, 3)),
    "complex": random((12, 8), "complex64"),
    "volume": random((6, 7, 8)),
    "four": random((5, 6, 7, 8)),
    "rgb": random((12, 8, 3), "uint8"),
    "bytes": random((12, 8), "uint8"),
    "large": np.array([[2**62, 2**62], [2**62, 2**62 + 1]]),
    "offset": 2**60 + np.arange(64).reshape(8, 8),
    "gaps": np.where(np.eye(8), np.nan, 1),
    "hilbert": np.float32(1 / (np.arange(8) + np.arange(8)[:, None] + 1)),
    "tiny": np.float32(1e-30 * np.eye(8)),
    "huge": np.full(8, 1e30, "float32"),
}
TEXTS = {
    "table.csv": "size,weight\n1,2\n3,5\n4,4\n",
    "holes.csv": "size,weight\n1,2\n3,\n4,4\n7,1\n",
    "unsure.csv": "1,234\t5\n2,500\t6\n",
    "half.mtx": "%%MatrixMarket matrix coordinate real general\n3 3 4\n1 1 4\n2 1 1\n2 2 3\n3 3 5\n",
}


@pytest.fixture(scope="module")
def tool(tmp_path_factory):
    tool = Tool(tmp_path_factory.mktemp("messages"), GPUKIT_BACKEND="cpu")
    for name, array in ARRAYS.items():
        np.save(tool.folder / f"{name}.npy", array)
    for name, text in TEXTS.items():
        tool.write(name, text)
    wavfile.write(tool.folder / "sound.wav", 8000, random((4000,), "int16"))
    tifffile.imwrite(tool.folder / "stack.tif", random((3, 12, 8), "uint8"), imagej=True, metadata={"axes": "ZYX"})
    tifffile.imwrite(tool.folder / "bands.tif", random((12, 8, 6), "uint8"), planarconfig="contig")
    for depth in (8, 16):
        tifffile.imwrite(tool.folder / f"grey{depth}.tif", random((12, 8), f"uint{depth}"))
    return tool


def complaint(tool, job):
    with tool.start(*shlex.split(job), stdout=-1, stderr=-1, text=True) as process:
        said = process.communicate()[1]
    assert process.returncode in (1, 2, 3), said
    return said


@pytest.mark.parametrize(
    ("job", "beginning"),
    [
        ("sort vector.npy then scan --no-such", "gpukit: stage 2 (scan): there is no option"),
        ("pad vector.npy --width x then pad --width 1", "gpukit: stage 1 (pad): --width"),
        ("pad vector.npy --width 1 then pad --width x", "gpukit: stage 2 (pad): --width"),
        ("sort vector.npy then median --size 3 --fill 1 then sort", "gpukit: stage 2 (median): --fill needs"),
        ("sort vector.npy then sobel then scan", "gpukit: stage 2 (sobel): the result of sort is a vector of 256"),
        ("transpose large.npy then scan then transpose", "gpukit: stage 2 (scan): a running sum"),
        ("select x>0 vector.npy then sobel", "gpukit: stage 2 (sobel): the result of select"),
        ("sort vector.npy then compare vector.npy", "gpukit: stage 2 (compare): "),
        ("sort vector.npy then sort then matmul matrix.npy", "gpukit: stage 3 (matmul): the result of stage 2 (sort)"),
        ("batch vector.npy -o o/{name} -- sort then sobel", "gpukit batch: vector.npy: stage 2 (sobel): "),
        ("sobel vector.npy", "gpukit sobel: vector.npy is a vector of 256"),
        ("sort missing.npy then sort", "gpukit: cannot open missing.npy"),
        ("sort vector.npy then sort -o missing/o.npy", "gpukit: cannot write missing/o.npy"),
    ],
)
def test_an_error_names_its_stage(tool, job, beginning):
    assert complaint(tool, job).startswith(beginning)


@pytest.mark.parametrize("stage", [1, 2, 3])
def test_stages_that_share_their_tiles_are_told_apart(gpukit, stage):
    ones = np.ones((1000, 1000), "int64")

    def chain(factor):
        first, second, third = (f"x*{factor}*{factor}" if i == stage else "x+0" for i in (1, 2, 3))
        words = f"{first} then eval {second} then eval {third} --backend cpu --host-memory-limit 4M -o o.npy".split()
        return ["eval", words[0], ones, *words[1:]]

    assert all(each["pieces"] > 1 for each in gpukit.json(*chain(2))["stages"])
    message = gpukit.json(*chain(2**40), code=3)["error"]["message"]
    assert message.startswith(f"stage {stage} (eval): a value overflows")


def test_a_stage_keeps_its_caret(tool):
    lines = complaint(tool, "sort vector.npy then eval 'x + nothing'").splitlines()
    assert lines[0].startswith("gpukit: stage 2 (eval): nothing has no value")
    assert lines[2].index("^") == lines[1].index("nothing")


@pytest.mark.parametrize(
    ("job", "words"),
    [
        ("matmul vector.npy matrix.npy", "vector.npy is a vector of 256 and matrix.npy is 12 x 8"),
        ("svd vector.npy", "vector.npy is a vector of 256, but"),
        ("slice vector.npy 1,:", "vector.npy is a vector of 256, but the index is for 2 axes"),
        ("eval x+y x=vector.npy y=matrix.npy", "a vector of 256 and 12 x 8 do not broadcast"),
        ("compare vector.npy matrix.npy", "a vector of 256 against 12 x 8"),
        ("convert vector.npy -o o.mrc", "the result is a vector of 256"),
        ("gen elasticity --shape 5", "--shape is 5, but"),
        ("sort", "takes 1 input, but"),
        ("matmul", "takes 2 inputs, but"),
        ("warp vector.npy --shift 1", "with 1 axis to warp"),
        ("fft matrix.npy --n 1,2,3", "3 lengths for 2 axes"),
    ],
)
def test_shapes_and_counts_are_in_words(tool, job, words):
    assert words in complaint(tool, job)


# A job that fails, its advice, and the job after the advice is followed. {} stands for the advice.
ADVICE = [
    ("matmul matrix.npy matrix.npy", "--ta", "matmul matrix.npy matrix.npy {}"),
    ("matmul large.npy large.npy", "convert --dtype float64", "{} large.npy then matmul large.npy"),
    (
        "matmul bytes.npy bytes.npy --tb --precision tf32",
        "convert --dtype float32",
        "{} bytes.npy then matmul bytes.npy --tb --precision tf32",
    ),
    ("solve hilbert.npy square.npy", "convert --dtype float64", "{} hilbert.npy then solve square.npy"),
    ("solve tiny.npy huge.npy", "--dtype float64", "solve tiny.npy huge.npy {}"),
    ("eig half.mtx --count 1", "--symmetric", "eig half.mtx --count 1 {}"),
    ("pca holes.csv --rank 1", "--missing drop", "pca holes.csv --rank 1 {}"),
    ("nearest holes.csv --count 1", "--missing mean", "nearest holes.csv --count 1 {}"),
    ("nearest vector.npy --count 1", "eval 'x[None, :]'", "{} vector.npy then nearest _ _ --count 1"),
    ("scan large.npy", "--dtype float64", "scan large.npy {}"),
    ("sort complex.npy", "eval x.real", "{} complex.npy then sort"),
    ("histogram complex.npy", "eval 'abs(x)'", "{} complex.npy then histogram"),
    ("median complex.npy --size 3", "eval 'abs(x)'", "{} complex.npy then median --size 3"),
    ("sobel complex.npy", "eval x.real", "{} complex.npy then sobel"),
    ("plot complex.npy -o o.png", "eval 'abs(x)'", "{} complex.npy then plot -o o.png"),
    ("convert complex.npy -o o.png", "then eval 'abs(x)'", "convert complex.npy {} -o o.png"),
    ("convert complex.npy --rate 8k -o o.wav", "then eval x.real", "convert complex.npy {} --rate 8k -o o.wav"),
    ("fft vector.npy --dtype float32", "--dtype complex64", "fft vector.npy {}"),
    *(
        (f"histogram vector.npy then {stage}", "eval \"x['low']\"", f"histogram vector.npy then {{}} then {stage}")
        for stage in ("scan", "sort", "threshold", "histogram", "median --size 3")
    ),
    ("fft volume.npy", "--axes all", "fft volume.npy {}"),
    ("fft sound.wav -o o.png", "psd", "{} sound.wav -o o.png"),
    ("psd vector.npy --length 64", "--rate", "psd vector.npy --length 64 {} 100"),
    ("psd vector.npy --rate 100", "--length", "psd vector.npy --rate 100 {} 256"),
    ("filter matrix.npy --rate 100 --lowpass 10", "--causal", "filter matrix.npy --rate 100 --lowpass 10 {}"),
    (
        "filter gaps.npy --rate 9 --lowpass 1 --causal",
        "eval 'where(isfinite(x), x, 0)'",
        "{} gaps.npy then filter --rate 9 --lowpass 1 --causal",
    ),
    ("convert sound.wav --rate 4000 -o o.wav", "resample --to 4000", "{} sound.wav -o o.wav"),
    (
        "convert vector.npy --rate 100.5 -o o.wav",
        "then resample --to 48000",
        "convert vector.npy --rate 100.5 {} -o o.wav",
    ),
    ("convert vector.npy -o o.svg", "then plot", "convert vector.npy {} -o o.svg"),
    ("sobel volume.npy", "--dims ZYX", "sobel volume.npy {}"),
    ("rotate volume.npy --angle 5", "--dims YXC", "rotate volume.npy --angle 5 {}"),
    ("sobel volume.npy --dims YXC", "--per-channel", "sobel volume.npy --dims YXC {}"),
    ("convolve volume.npy --kernel weights.npy", "--axes", "convolve volume.npy --kernel weights.npy {} 1,2"),
    ("median four.npy --size 3", "--axes", "median four.npy --size 3 {} 2,3"),
    ("median matrix.npy --size 3um", "--spacing", "median matrix.npy --size 3um {} 1,1um"),
    ("find stack.tif grey8.tif", "slice 0", "convert stack.tif then {} then find stack.tif"),
    ("convert bands.tif --color rgb", "slice ...,0:3", "convert bands.tif then {} then convert --color rgb"),
    ("convert rgb.npy --colormap magma -o o.png", "then slice ...,0", "convert rgb.npy {} --colormap magma -o o.png"),
    ("debayer bytes.npy", "--pattern RGGB", "debayer bytes.npy {}"),
    (
        "deconvolve bytes.npy --psf weights.npy --iterations 1",
        "eval 'maximum(x, 0)'",
        "{} weights.npy then deconvolve bytes.npy --psf _ --iterations 1",
    ),
    ("pad bytes.npy --width 1 --fill 0.5", "convert --dtype float64", "{} bytes.npy then pad --width 1 --fill 0.5"),
    ("stack grey8.tif grey16.tif", "eval 'x * 257' --dtype uint16", "{} grey8.tif then stack grey16.tif"),
    ("threshold offset.npy", "eval 'x - min(x)'", "{} offset.npy then threshold"),
    ("sobel offset.npy", "eval 'x - min(x)'", "{} offset.npy then sobel"),
    ("eval x+y x=vector.npy y=column.npy", "ravel(", "eval 'x+{}y)' x=vector.npy y=column.npy"),
    ("slice vector.npy [2,0]", "[[2, 0]]", "slice vector.npy '{}'"),
    ("convert unsure.csv", "--decimal comma", "convert unsure.csv {}"),
    ("convert large.npy -o o.mrc", "--dtype float32", "convert large.npy {} -o o.mrc"),
    ("convert matrix.npy --compress zstd -o o.npz", "--compress deflate", "convert matrix.npy {} -o o.npz"),
    ("convert matrix.npy --chunks 5x5 -o o.tif", "256x256", "convert matrix.npy --chunks {} -o o.tif"),
    ("convert matrix.npy --format csv", "-o -", "convert matrix.npy --format csv {}"),
    ("svd matrix.npy -o u=o.npy -o s=o.npy", ".npz", "svd matrix.npy -o u=o{0} -o s=o{0}"),
    ("batch rgb.npy bytes.npy -o o/same.npy -- convert", "{name}", "batch rgb.npy bytes.npy -o o/{} -- convert"),
]


@pytest.mark.parametrize(("job", "advice", "mended"), ADVICE, ids=[case[0] for case in ADVICE])
def test_the_advice_works(tool, job, advice, mended):
    assert advice in complaint(tool, job)
    tool.run(*shlex.split(mended.format(advice)))


def messages_in(folder):
    """The strings of the sources that read as prose, with their pieces joined."""
    for path in sorted(folder.rglob("*.?pp")):
        code = re.sub(r"^ *//.*|'\\?\"'", "", path.read_text(), flags=re.MULTILINE)
        for pieces in re.findall(r'(?:"(?:\\.|[^"\\\n])*"\s*)+', code):
            if " " in (text := re.sub(r'"\s*"', "", pieces.strip())[1:-1]):
                yield path, text


def options_of(*commands):
    return {name for command in commands for name in re.findall(r"^  (?:-\w,)?(--[\w-]+)", help_of(command), re.M)}


@in_a_checkout
def test_a_message_names_only_options_that_its_command_has():
    """Or those of another command that it names. Some folders hold several commands."""
    commands = re.findall(r"^  (\S+)  ", help_of("--help"), re.MULTILINE)
    shared = {"svd": ["pca"], "fft": ["spectrogram"], "eval": ["select"], "stack": ["concat"]}
    named = 0
    for path, text in messages_in(SOURCES):
        folder = path.relative_to(SOURCES).parts[0].replace("_", "-")
        owners = [each for each in commands if each in (folder, *shared.get(folder, []), *text.split())]
        options = set(re.findall(r"(?<![\w-])--[a-z][a-z0-9-]*\b", text)) - {"--help"}
        named += len(options)
        if not re.match(r"(normal|uniform|identity|poisson) --shape", text):  # an input of the benchmark
            assert options <= options_of(*owners), (path.name, text)
    assert named > 300
