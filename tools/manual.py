"""Prints docs/commands.md or, given a folder, fills it with the manual pages and the shells' completions.

Usage: manual.py BINARY [SHARE_FOLDER]
"""

import re
import sys
from pathlib import Path

import completions
from commands import commands_of, help_of, rows, sections


def markdown(binary: str) -> None:
    """Each command's help, less what it shares with the others."""
    shared = re.compile(r"\n(?:Input|Output|General options):\n(?:  .*\n)+")
    of_stages = re.compile(r"^  --(?:as|dtype|variant) .*\n(?: {3,}.*\n)*", re.MULTILINE)
    print("# Commands\n\n`make manual` generates this page from `gpukit --help`. The examples run in the top folder.\n")
    print(f"```\n{help_of(binary)}```\n\n## Common options\n\nEvery operation takes these, and so does `batch`.\n")
    print(f"```{''.join(shared.findall(help_of(binary, 'matmul')))}```\n")
    print("In a chain, those hold for the whole job, while each stage has its own of the next three.")
    print("`info` and `compare` take none of them, and `convert` has no variants.\n")
    print(f"```\n{''.join(of_stages.findall(help_of(binary, 'matmul')))}```")
    for command in commands_of(binary):
        text = of_stages.sub("", shared.sub("", command.help)).replace("\nOptions:\n\n", "\n")
        print(f"\n## {command.name}\n\n```\n{text.replace(' [then COMMAND [OPTIONS]]... [-o OUTPUT]', '')}```")


def roff(text: str) -> str:
    return "\\&" + text.replace("\\", "\\e").replace("-", "\\-").replace("'", "\\(aq").replace("^", "\\(ha")


def conventions() -> list[str]:
    """What all commands have in common. The exit codes are those of the page on scripting."""
    scripting = (Path(__file__).parents[1] / "docs/scripting.md").read_text()
    settings = [
        ("GPUKIT_BACKEND", "The default for --backend."),
        ("GPUKIT_CACHE", "The folder for compiled expressions. If it is empty, none are kept."),
    ]
    lines = []
    for heading, table in [
        ("EXIT STATUS", re.findall(r"^\| (\d) \| (.+) \|$", scripting, re.M)),
        ("ENVIRONMENT", settings),
    ]:
        lines += [f'.SH "{heading}"', *(f".TP\n{first}\n{roff(words)}" for first, words in table)]
    return lines


def page(name: str, summary: str, text: str, see_also: str) -> str:
    usage, description = text.split("\n\n")[:2]
    lines = [f".TH {name.upper()} 1", ".nh", ".ad l", ".SH NAME", f"{name} \\- {roff(summary)}", ".SH SYNOPSIS"]
    lines += [roff(usage.removeprefix("Usage: ")), ".SH DESCRIPTION", roff(" ".join(description.split()))]
    for heading, section in sections(text).items():
        lines.append(f'.SH "{heading.upper()}"')
        if heading == "Examples":
            lines += [f".PP\n{roff(example.strip())}" for example in section.splitlines()]
            lines += [".PP", "The folder data is installed in share/gpukit."]
            continue
        for first, words in rows(section):
            lines += [".TP", "\\fB" + roff(first).replace("|", "|\\:") + "\\fR", roff(words)]
    return "\n".join([*lines, *(conventions() if name == "gpukit" else []), '.SH "SEE ALSO"', roff(see_also), ""])


def share(binary: str, folder: Path) -> None:
    commands = commands_of(binary)
    more = "gpukit-COMMAND(1) for each command, and the pages in share/doc/gpukit."
    files = {
        "man/man1/gpukit.1": page("gpukit", "a GPU behind shell commands", help_of(binary), more),
        **{f"man/man1/gpukit-{c.name}.1": page(f"gpukit-{c.name}", c.summary, c.help, "gpukit(1)") for c in commands},
        "bash-completion/completions/gpukit": completions.bash(commands),
        "zsh/site-functions/_gpukit": completions.zsh(commands),
        "fish/vendor_completions.d/gpukit.fish": completions.fish(commands),
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


if __name__ == "__main__":
    if len(sys.argv) > 2:
        share(sys.argv[1], Path(sys.argv[2]))
    else:
        markdown(sys.argv[1])
