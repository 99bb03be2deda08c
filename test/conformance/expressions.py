"""Seeded random expressions, each with the value that NumPy gives it."""

from typing import NamedTuple

import numpy as np

SHAPES = [(5, 6, 8), (6, 8), (5, 1, 8), (8,), (5, 6, 1)]
DTYPES = ["bool", "uint8", "int16", "int32", "int64", "float32", "float32", "float64", "complex64", "complex128"]
SMOOTH = ["sin", "cos", "tanh", "exp", "sqrt", "log", "sinh"]
REAL = ["arctan", "cbrt", "log1p", "expm1", "arcsinh", "floor", "ceil", "trunc", "sign", "exp2", "log10"]


class Value(NamedTuple):
    text: str
    array: object  # a Python number is weak, as in NumPy
    level: int = 9  # how tightly its outermost operator binds

    @property
    def kind(self):
        return np.asarray(self.array).dtype.kind


def widened(x):
    """gpukit does integer arithmetic in 64 bits."""
    return x.astype("int64") if isinstance(x, np.ndarray | np.generic) and x.dtype.kind in "biu" else x


def floating(x):
    """Nor does it make float16 of bytes."""
    return x.astype("float32") if x.dtype.itemsize == 1 else x


LEVELS = {"<": 0, ">=": 0, "==": 0, "!=": 0, "|": 1, "^": 2, "&": 3, "+": 4, "-": 4, "*": 5, "/": 5, "//": 5, "%": 5}


class Maker:
    """Brackets stand only where Python's precedence needs them. With `nudge`, each floating result is moved by a few
    roundings, which shows how far a sound evaluation may stray."""

    def __init__(self, seed, nudge=0):
        self.rng, self.nudge, self.noise = np.random.default_rng(seed), nudge, np.random.default_rng(nudge)
        self.arrays = {name: self.array(SHAPES[0] if name == "a" else self.pick(SHAPES)) for name in "abc"}

    def pick(self, choices):
        return choices[self.rng.integers(len(choices))]

    def array(self, shape):
        dtype = np.dtype(self.pick(DTYPES))
        values = self.rng.standard_normal(shape) * 2
        if dtype.kind == "c":
            values = values + 1j * self.rng.standard_normal(shape)
        return values > 0 if dtype.kind == "b" else (abs(values) if dtype.kind == "u" else values).astype(dtype)

    def made(self, text, array, level=9):
        array = np.asarray(array)
        if self.nudge and array.dtype.kind in "fc":
            shift = self.noise.choice([-4, 4], array.shape) * np.finfo(array.dtype).eps
            array = (array * (1 + shift * (1 + 1j if array.dtype.kind == "c" else 1))).astype(array.dtype)
        return Value(text, array, level)

    def leaf(self):
        name = self.pick("aabbci")
        axis = self.pick([0, 1, 2])
        return Value(f"i{axis}", np.indices(SHAPES[0])[axis]) if name == "i" else Value(name, self.arrays[name])

    def real(self, depth):
        x = self.value(depth)
        part = self.pick(["real", "imag", "abs"])
        return self.made(f"{part}({x.text})", getattr(np, part)(x.array)) if x.kind == "c" else x

    def number(self):
        number = self.pick([2, 3, 7, 0.5, 1.25, 0.1])
        return Value(str(number), number)

    def infix(self, sign, a, b):
        level = LEVELS[sign]
        left = a.text if a.level >= max(level, 1) else f"({a.text})"
        right = b.text if b.level > level else f"({b.text})"
        x, y = a.array, b.array
        if level >= 4 and {a.kind, b.kind} <= set("biu") and not (a.kind == b.kind == "b" and sign in "+*"):
            x, y = widened(x), widened(y)
        return self.made(f"{left} {sign} {right}", eval(f"x {sign} y", {"x": x, "y": y}), level)

    def condition(self, depth):
        return self.infix(
            self.pick(["<", ">=", "==", "!="]), self.real(depth), self.pick([self.real(depth), self.number()])
        )

    def reduction(self, depth):
        x = self.real(depth)
        name = self.pick(["sum", "mean", "min", "max", "argmax", "argmin", "median", "std", "var", "norm", "any"])
        axis = self.pick([None, *range(np.ndim(x.array))])
        exact = x.array if name in ("any", "min", "max") else widened(x.array)
        precise = exact.astype("float64") if exact.dtype == "float32" else exact
        result = (np.linalg.norm if name == "norm" else getattr(np, name))(precise, axis=axis, keepdims=True)
        result = result.astype("float32") if exact.dtype == "float32" and result.dtype.kind == "f" else result
        return self.made(f"{name}({x.text}, axis={axis}, keepdims=True)", result)

    def value(self, depth):
        if depth == 0:
            return self.leaf()
        depth -= 1
        match self.rng.integers(12):
            case 0 | 1 | 2:
                pair = [self.value(depth), self.pick([self.value(depth), self.number()])]
                return self.infix(self.pick("+-*/"), *(pair if self.pick([0, 1]) else pair[::-1]))
            case 3:
                return self.infix(self.pick(["//", "%"]), self.real(depth), self.number())
            case 4 | 5:
                x = self.value(depth)
                name = self.pick(SMOOTH + (REAL if x.kind == "f" else []))
                return self.made(f"{name}({x.text})", getattr(np, name)(floating(x.array)))
            case 6:
                x, power = self.value(depth), self.pick([2, 3])
                text = x.text if x.level == 9 else f"({x.text})"
                return self.made(f"-{text}**{power}", -(widened(x.array) ** power), 6)
            case 7:
                c, x, y = self.condition(depth), self.value(depth), self.pick([self.value(depth), self.number()])
                return Value(f"where({c.text}, {x.text}, {y.text})", np.where(c.array, x.array, y.array))
            case 8:
                return self.infix(self.pick("|^&"), self.condition(depth), self.condition(0))
            case 9:
                name, x, y = self.pick(["minimum", "maximum"]), self.real(depth), self.real(depth)
                return Value(f"{name}({x.text}, {y.text})", getattr(np, name)(x.array, y.array))
            case _:
                return self.infix("+", self.reduction(depth), self.leaf())


def case(seed):
    """The text, the arrays, NumPy's result, and how far from it each element may be."""
    with np.errstate(all="ignore"):
        made = [Maker(seed, nudge) for nudge in range(9)]
        exact, *nudged = [maker.value(3) for maker in made]
        expected = np.asarray(exact.array)
        spread = np.max([np.abs(each.array.astype("complex128") - expected) for each in nudged], axis=0)
        return exact.text, made[0].arrays, expected, 4 * np.nan_to_num(spread, nan=np.inf)


def bind(tool, **arrays):
    for name, array in arrays.items():
        np.save(tool.folder / f"{name}.npy", array)
    return [f"{name}={name}.npy" for name in arrays]


def evaluate(tool, route, text, *options, **arrays):
    return tool.compute(route, "eval", text, *bind(tool, **arrays), *options)
