"""Prints docs/commands.md from the binary's own help. Usage: manual.py BINARY"""

import re
import subprocess
import sys


def help_of(binary: str, *words: str) -> str:
    return subprocess.run([binary, *words, "--help"], capture_output=True, text=True, check=True).stdout


def main(binary: str) -> None:
    overview = help_of(binary)
    shared = re.compile(r"\n(?:Input|Output|Options of every command):\n(?:  .*\n)+")
    print("# Commands\n\n`make manual` generates this page from `gpukit --help`. The examples run in the top folder.\n")
    print(f"```\n{overview}```\n\n## Common options\n\nEvery operation takes these, and so does `batch`.\n")
    print(f"```{''.join(shared.findall(help_of(binary, 'matmul')))}```")
    for command in re.findall(r"^  (\S+)  ", overview, re.MULTILINE):
        print(f"\n## {command}\n\n```\n{shared.sub('', help_of(binary, command))}```")


if __name__ == "__main__":
    main(sys.argv[1])
