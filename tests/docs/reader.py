"""Someone who types a page's commands into one terminal."""

import os
import re
import signal
import subprocess
from urllib.request import urlopen

from tests.support.project import EAT, wait_for


class Reader:
    def __init__(self, project):
        self.project, self.cwd, self.env = project, project.path, project.env
        self.env["PATH"] = f"{os.path.dirname(EAT)}:{self.env['PATH']}"
        self.words = {}
        """What to type in place of a word that stands for something of the reader's own."""
        self.before = {}
        """By a pattern of commands: what has happened by the time that one is typed."""

    def write(self, files):
        self.project.write({self.cwd / name: text for name, text in files.items()})

    def type(self, line):
        """What it printed. The folder and the variables that it leaves are those of the next."""
        for pattern, happen in self.before.items():
            if re.search(pattern, line):
                happen()
        for word, own in self.words.items():
            line = line.replace(word, own)
        line = re.sub(r"(\w+)=\.\.\.", r"\1=${\1:-made-up}", line)
        state, log = self.project.base / "shell-state", self.project.base / "shell-output"
        script = ["bash", "-ec", f'{line}\nenv -0 > "$0"', state]
        with log.open("w") as output:
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            shell = subprocess.Popen(script, cwd=self.cwd, env=self.env, start_new_session=True, **streams)
        try:
            if line.startswith("eat ui"):
                return _visit(shell, log)
            assert shell.wait(280) == 0, f"{line}\n{log.read_text()}"
        finally:
            if shell.poll() is None:
                os.killpg(shell.pid, signal.SIGKILL)
                shell.wait()
        self.env.update(each.split("=", 1) for each in state.read_text().split("\0")[:-1])
        self.cwd = self.cwd / self.env["PWD"]
        return log.read_text()


def _visit(shell, log):
    """A server never ends by itself."""
    wait_for(lambda: "http://" in log.read_text() or shell.poll() is not None)
    assert shell.poll() is None, log.read_text()
    with urlopen(re.search(r"http://[\w.:/-]+", log.read_text())[0]) as page:
        assert b"<script" in page.read()
    return log.read_text()
