"""The commands and their options, read from a binary's help, which it makes from the operations' declarations."""

import re
import subprocess
from typing import NamedTuple


class Option(NamedTuple):
    names: list[str]  # none begins with a dash if it is a word in the place of an input
    placeholder: str
    text: str
    choices: list[str]


class Command(NamedTuple):
    name: str
    summary: str
    help: str
    options: list[Option]


def help_of(binary: str, *words: str) -> str:
    return subprocess.run([binary, *words, "--help"], capture_output=True, text=True, check=True).stdout


def sections(text: str) -> dict[str, str]:
    return dict(re.findall(r"^(\S.*):\n((?:  .*\n)+)", text, re.MULTILINE))


def rows(section: str) -> list[tuple[str, str]]:
    """The two columns, with the second's lines joined."""
    found = re.findall(r"^  (\S.*?)(?:  +|\n +)(.*(?:\n {3,}.*)*)", section, re.MULTILINE)
    return [(name, " ".join(text.split())) for name, text in found]


def options_in(text: str) -> list[Option]:
    parts = sections(text)
    variants = [name for name, _ in rows(parts.pop("Variants", ""))]
    del parts["Examples"]
    options = []
    for first, words in rows("".join(parts.values())):
        names, _, placeholder = first.partition(" ")
        listed = [word for word in placeholder.split("|") if "|" in placeholder and re.fullmatch(r"[a-z0-9-]+", word)]
        options.append(Option(names.split(","), placeholder, words, variants if names == "--variant" else listed))
    return options


def commands_of(binary: str) -> list[Command]:
    listed = rows("".join(sections(help_of(binary)).values()))
    texts = [help_of(binary, name) for name, _ in listed]
    return [Command(*row, text, options_in(text)) for row, text in zip(listed, texts, strict=True)]
