"""A task's shell scripts: reading them however they were saved, and starting them."""

import codecs

from eat.tasks.model import Task

AS_HARBOR = ("bash", "-c", 'read -r line < "$0"; [[ $line != "#!"* ]] || exec ${line:2} "$0"; exec bash "$0"')
"""Runs the script that follows with the interpreter that it names. It need not be executable."""


def eval_command(task: Task) -> list[str]:
    """A user's eval.sh is for bash whatever it says, as in the original EAT."""
    return [*(AS_HARBOR if task.packaged and not task.config.portable else ["bash"]), task.eval_script]


def unix_script(data: bytes) -> bytes:
    """bash can't run a script with a byte order mark, with CR at the ends of its lines, or in UTF-16 or UTF-32."""
    for encoding in ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be") if b"\0" in data[:8] else ():
        text = data.decode(encoding, errors="replace").removeprefix("\ufeff")
        if text[:1].isascii() and not {"\0", "\ufffd"} & set(text):
            data = text.encode()
            break
    if b"\0" in data:  # It carries an archive.
        return data
    data = data.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")
    return data if b"\n" in data.rstrip() else data.replace(b"\r", b"\n")
