"""The library's list of operations and options, by their names in Python. It serves the functions and their stubs."""

import keyword
from typing import Any

from gpukit._library import DECLARATIONS

_PYTHON_TYPES = {
    "flag": "bool",
    "integer": "int | str",
    "real": "float | str",
    "integers": "int | Sequence[int] | str",
    "reals": "float | Sequence[float] | str",
    "axes": "int | Sequence[int | str] | str",
    "array": "Input",
    "text": "Any",
}


def _identifier(name: str) -> str:
    name = name.replace("-", "_").lower()
    return name + "_" * keyword.iskeyword(name)


class Option:
    def __init__(self, given: dict[str, Any]) -> None:
        self.name: str = given["name"]
        self.keyword = _identifier(self.name)
        self.type: str = given["type"]
        self.help: str = given["help"] + f" One of: {', '.join(given['choices'])}." * bool(given["choices"])
        self.required: bool = given["required"]
        self.positional: bool = given["positional"]
        self.may_stand_alone: bool = given["may_stand_alone"]
        choices = [*given["choices"], *(int(choice) for choice in given["choices"] if choice.isdigit())]
        self.annotation = f"Literal{choices}" if self.type == "choice" else _PYTHON_TYPES[self.type]


def _by_keyword(options: list[dict[str, Any]]) -> dict[str, Option]:
    return {option.keyword: option for option in map(Option, options)}


class Declaration:
    def __init__(self, given: dict[str, Any]) -> None:
        self.name: str = given["name"]
        self.function = _identifier(self.name)
        self.summary: str = given["summary"]
        self.inputs: list[str] = given["inputs"]
        self.optional_inputs: int = given["optional_inputs"]
        self.words: str = given["words"]  # as the help shows them, if they are more than inputs
        self.results: list[str] = given["results"]
        self.result_type = self.function.title().replace("_", "") + "Result"
        self.reports_only: bool = given["reports_only"]
        self.options = _by_keyword(given["options"])
        self.leading = [option for option in self.options.values() if option.positional]

    def complaint_about(self, unknown: str) -> str:
        import difflib  # here, since it takes milliseconds

        near = difflib.get_close_matches(unknown, [*self.options, *SETTINGS, "out", "results"], 1)
        return f"{self.function} has no option '{unknown}'." + "".join(f" Did you mean {name}?" for name in near)

    def docstring(self) -> str:
        paragraphs = [self.summary]
        if self.words:
            paragraphs.append(f"Its arguments are those of the command: {self.words}.")
        if self.results:
            paragraphs.append(f"Returns a named tuple of {', '.join(self.results)}. `results` picks among them.")
        if self.reports_only:
            paragraphs.append("Returns its findings as a dict.")
        paragraphs.append("\n".join(f"{name}\n    {option.help}" for name, option in self.options.items()))
        paragraphs.append(
            "`out` is an array or a path for the result. Any command's options, such as `backend`, apply too."
        )
        return "\n\n".join(filter(None, paragraphs))

    def parameters(self) -> list[tuple[str, str, bool]]:
        """Each one's name, its annotation, and whether it may be left out. A star or a slash has no annotation."""
        listed = [(option.keyword, option.annotation, not option.required) for option in self.leading]
        if self.words:
            listed.append(("*arguments", "Input", False))
        else:
            least = len(self.inputs) - self.optional_inputs
            listed += [(_identifier(name), "Input", i >= least) for i, name in enumerate(self.inputs)]
            listed += [("/", "", False)] * bool(self.inputs) + [("*", "", False)]
        listed += [
            (name, each.annotation, not each.required) for name, each in self.options.items() if not each.positional
        ]
        return [*listed, ("out", "Any", True), ("results", "str | Sequence[str]", True)]


SETTINGS = _by_keyword(DECLARATIONS["settings"])
OPERATIONS = [Declaration(each) for each in DECLARATIONS["operations"]]
