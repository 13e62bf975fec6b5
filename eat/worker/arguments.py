"""The command line of `eat` inside a worker."""

import argparse
from functools import cache
from typing import NoReturn

from eat.errors import BadInput

USAGE = """\
eat eval [-m TEXT] [--quick]     have your tree scored as a candidate
eat eval --against COMMIT        and then compared with a candidate, or with `champion`, in fresh pairs
eat gpu [-n COUNT] -- COMMAND    run a command with a device to itself
eat tune [--trials N] [--method tpe|random|near] [NAME...]
                                 search the constants that are marked `# tune:`; `near` stays close to their values
eat note TEXT                    tell the team something
eat history [COMMIT]             the best candidates and the notes, or one candidate with its diff
eat restore COMMIT [PATH...]     set your editable files to those of a candidate, or of `champion`"""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise BadInput(f"{message}\n{USAGE}")


def count(text: str) -> int:
    if not 1 <= int(text) <= 10_000:
        raise ValueError
    return int(text)


@cache
def _parser() -> _Parser:
    parser = _Parser(prog="eat", add_help=False)
    commands = parser.add_subparsers(dest="command", required=True)
    names = ("eval", "gpu", "tune", "note", "history", "restore")
    evaluate, gpu, tune, _, history, restore = (commands.add_parser(name, add_help=False) for name in names)
    evaluate.add_argument("-m", "--message", default="")
    kind = evaluate.add_mutually_exclusive_group()
    kind.add_argument("--quick", action="store_true")
    kind.add_argument("--against")
    gpu.add_argument("-n", "--count", type=count, default=1)
    gpu.add_argument("words", nargs=argparse.REMAINDER)
    tune.add_argument("--trials", type=count, default=20)
    tune.add_argument("--method", choices=("tpe", "random", "near"), default="tpe")
    tune.add_argument("names", nargs="*")
    history.add_argument("commit", nargs="?")
    restore.add_argument("commit")
    restore.add_argument("paths", nargs="*")
    return parser


def parse(arguments: list[str]) -> argparse.Namespace:
    """`command` names the command, and the other attributes are its own."""
    if arguments[:1] in ([], ["help"]) or {"-h", "--help"} & set(arguments[:2]):
        return argparse.Namespace(command="help")
    if arguments[0] == "note":  # Its text may begin with a dash.
        return argparse.Namespace(command="note", text=" ".join(arguments[1:]))
    return _parser().parse_args(arguments[:-1] if arguments[-1] == "--" else arguments)
