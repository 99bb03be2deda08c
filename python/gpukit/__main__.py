"""The `gpukit` command of the wheel. It hands the process over to the program."""

import os
import sys


def main() -> None:
    program = os.path.join(os.path.dirname(__file__), "bin", "gpukit")
    os.execv(program, [program, *sys.argv[1:]])


if __name__ == "__main__":
    main()
