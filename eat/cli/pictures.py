"""`eat ui` and `eat traces report`."""

from contextlib import suppress
from functools import partial
from pathlib import Path

from eat.errors import BadInput
from eat.paths import REPORT
from eat.text import plain
from eat.traces.dashboard.server import Dashboard
from eat.traces.sources import all_sources, find_sources, latest_or

USUAL_PORT = 8420


def ui(runs: tuple[str, ...], port: int | None) -> None:
    """Without names it can start before the first run does."""
    find = partial(find_sources, runs) if runs else all_sources
    find()
    try:
        server = Dashboard(find, USUAL_PORT if port is None else port)
    except OSError as error:
        if port is not None:
            raise BadInput(f"--port {port} can't be used: {error.strerror}. Try another, or leave it out.") from None
        server = Dashboard(find, 0)
    number = server.server_port
    print(f"The dashboard is at {server.url} until you press Ctrl-C.")
    print(f"From another machine, first: ssh -L {number}:127.0.0.1:{number} THIS_HOST")
    print(
        f"Other users are refused. If your tunnel is too, keep this to yourself: {server.url}{server.key}/", flush=True
    )
    with server, suppress(KeyboardInterrupt):
        server.serve_forever()


def report(runs: tuple[str, ...], out: Path, size_mb: int) -> None:
    from eat.traces.dashboard.report import report as render

    sources, path = latest_or(runs), out.expanduser()
    path = path / REPORT if path.is_dir() else path
    document, left_out = render(sources, size_mb << 20)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(document, "utf-8")
    print(plain(f"Wrote {path} ({len(document) / 1e6:.1f} MB), of {', '.join(source.name for source in sources)}."))
    if left_out:
        print(f"{left_out:,} transcripts and diffs did not fit in {size_mb} MB. For more, raise --size or use: eat ui")
