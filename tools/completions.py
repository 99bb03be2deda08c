"""Completions for bash, zsh and fish. In each, the command is the first word, or the last after `then`, `batch`'s
`--` or `warm`'s `gpukit`."""

import shlex

from commands import Command, Option


def spellings(command: Command) -> list[tuple[str, Option]]:
    joiner = "=" if command.name == "bandwidthTest" else ""
    return [
        (name + (joiner if option.placeholder else ""), option)
        for option in command.options
        for name in option.names
        if name.startswith("-")
    ]


def first_words(command: Command) -> list[str]:
    return [word for option in command.options if not option.names[0].startswith("-") for word in option.choices]


def cases(commands: list[Command]) -> str:
    """Sets `offers`, for bash and zsh alike."""
    lines = ["  case $command:$previous in", f"    :*) offers='{' '.join(command.name for command in commands)}' ;;"]
    for command in commands:
        named = spellings(command)
        lines += [
            f"    {command.name}:{name.rstrip('=')}) offers='{' '.join(o.choices)}' ;;"
            for name, o in named
            if o.choices
        ]
        if first_words(command):
            lines.append(f"    {command.name}:{command.name}) offers='{' '.join(first_words(command))}' ;;")
        names = " ".join([name for name, _ in named] + ["--help"])
        lines.append(f"    {command.name}:*) [[ $current == -* ]] && offers='{names}' ;;")
    return "\n".join([*lines, "  esac"])


FIND_COMMAND = """    if [[ $word == then || $command:$word == batch:-- || $command:$word == warm:*gpukit ]]; then
      command=
    elif [[ -z $command ]]; then
      command=$word
    fi"""


def bash(commands: list[Command]) -> str:
    return f"""_gpukit() {{
  local current=${{COMP_WORDS[COMP_CWORD]}} previous=${{COMP_WORDS[COMP_CWORD - 1]}} command='' offers='' word
  [[ $previous == = ]] && previous=${{COMP_WORDS[COMP_CWORD - 2]}}
  [[ $current == = ]] && current=
  for word in "${{COMP_WORDS[@]:1:COMP_CWORD-1}}"; do
{FIND_COMMAND}
  done
{cases(commands)}
  mapfile -t COMPREPLY < <(compgen -W "$offers" -- "$current")
}}
complete -o default -F _gpukit gpukit
"""


def zsh(commands: list[Command]) -> str:
    return f"""#compdef gpukit
  local current=$words[CURRENT] previous=$words[CURRENT-1] command= offers= word
  [[ $current == --*=* ]] && previous=${{current%%=*}} current= && compset -P '*='
  for word in ${{words[2,CURRENT-1]}}; do
{FIND_COMMAND}
  done
{cases(commands)}
  compadd -- ${{=offers}} || _files
"""


def fish(commands: list[Command]) -> str:
    def quoted(text: str) -> str:
        return shlex.quote(text.replace("\\", ""))

    lines = [
        """function __gpukit_in
    set -l found ''
    for word in (commandline -opc)[2..]
        if string match -qr -- ':then$|^batch:--$|^warm:.*gpukit$' "$found:$word"
            set found ''
        else if test -z "$found"
            set found $word
        end
    end
    test "$found" = "$argv[1]"
end
function __gpukit_late_option
    contains -- -- (commandline -opc); and string match -q -- '-*' (commandline -ct)
end"""
    ]
    for command in commands:
        lines.append(f"complete -c gpukit -n __gpukit_in -f -a {command.name} -d {quoted(command.summary)}")
        start = f"complete -c gpukit -n '__gpukit_in {command.name}'"
        if first_words(command):
            lines.append(f"{start} -a {quoted(' '.join(first_words(command)))}")
        # After a --, fish offers no options unless they are given as plain words.
        names = quoted(" ".join(name for name, _ in spellings(command)))
        lines.append(f"{start} -n __gpukit_late_option -a {names}")
        for name, option in spellings(command):
            value = (
                f" -x -a {quoted(' '.join(option.choices))}" if option.choices else " -r" if option.placeholder else ""
            )
            kind = "-l" if name.startswith("--") else "-s"
            lines.append(f"{start} {kind} {name.strip('-=')}{value} -d {quoted(option.text.split('. ')[0])}")
    return "\n".join(lines) + "\n"
