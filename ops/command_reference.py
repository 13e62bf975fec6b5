"""Write docs/commands.md from the command line's own help.

python -m ops.command_reference
"""

from pathlib import Path

import click

from eat.cli.app import eat

PAGE = Path(__file__).parents[1] / "docs/commands.md"
HEAD = """# Commands

This is each command's `--help`, written by `python -m ops.command_reference`. A default is in brackets. RUN is a \
run's id or folder, and defaults to the latest run. Exit status 2 means bad input. Inside a worker, `eat` has \
[other commands](teams.md#inside-a-worker).

For completion, add the line for your shell to its start-up file:

```sh
eval "$(_EAT_COMPLETE=bash_source eat)"     # ~/.bashrc
eval "$(_EAT_COMPLETE=zsh_source eat)"      # ~/.zshrc
_EAT_COMPLETE=fish_source eat | source      # ~/.config/fish/config.fish
```
"""


def sections(command, context):
    if not isinstance(command, click.Group):
        text = command.get_help(context).removeprefix("Usage: ").splitlines()
        shown = "\n".join(line for line in text if "Show this message" not in line).removesuffix("Options:").strip()
        yield f"## {context.command_path}\n\n```text\n{shown}\n```\n"
        return
    for name, inner in sorted(command.commands.items()):
        yield from sections(inner, click.Context(inner, context, name))


def page():
    return "\n".join([HEAD, *sections(eat, click.Context(eat, info_name="eat", terminal_width=118))])


if __name__ == "__main__":
    PAGE.write_text(page())
