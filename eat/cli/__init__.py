"""The `eat` command. Each subcommand imports only what it uses."""

import os
import sys


def main() -> None:
    # A task's own environment may put this program before the worker's on PATH.
    if "EAT_WORKER" in os.environ:
        from eat.worker import client

        sys.exit(client.main())
    if "_EAT_COMPLETE" in os.environ:
        import eat.cli.shells  # noqa: F401
    from eat.cli.app import eat as command

    command(prog_name="eat")
