#!/usr/bin/env bash
# ops/setup.sh [EXTRA]...
# Make .venv with EAT and the named extras at the pinned versions, and get bubblewrap. Never uses sudo.
set -euo pipefail
cd "$(dirname "$0")/.."

fail() { echo "setup: $*" >&2; exit 1; }

make_environment() {
    for python in ${PYTHON:-python3 python3.13 python3.12 python3.11 python}; do
        "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null || continue
        "$python" -m venv .venv && return
        fail "$python can't make a virtual environment. On Debian or Ubuntu: sudo apt-get install -y python3-venv"
    done
    fail "EAT needs Python 3.11 or newer. Install one, or name it: make setup PYTHON=/path/to/python"
}

install() {
    local stamp=".venv/installed-${1:-core}" pip=(.venv/bin/python -m pip install -q --disable-pip-version-check -c constraints.txt)
    [ "$stamp" -nt pyproject.toml ] && [ "$stamp" -nt constraints.txt ] && return
    echo "Installing EAT${1:+ with $1} into .venv"
    "${pip[@]}" -e ".${1:+[$1]}"
    touch "$stamp"
}

# bubblewrap needs no privileges, so a user who can't install packages gets the distribution's binary in .venv.
unpack_bubblewrap() (
    bin=$PWD/.venv/bin
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    cd "$scratch"
    if command -v apt-get; then
        mkdir -p lists/partial
        apt=(apt-get -qq -o "Dir::State::Lists=$scratch/lists" -o "Dir::Cache=$scratch")
        "${apt[@]}" update
        "${apt[@]}" download bubblewrap && dpkg-deb -x bubblewrap*.deb .
    else
        dnf download bubblewrap && rpm2cpio bubblewrap*"$(uname -m)".rpm | cpio -id
    fi && cp usr/bin/bwrap "$bin/bwrap"
)

[ -x .venv/bin/pip ] || make_environment
if ! command -v bwrap >/dev/null && [ ! -x .venv/bin/bwrap ]; then
    echo "Getting bubblewrap"
    unpack_bubblewrap >.venv/bubblewrap.log 2>&1 &
fi
install "$(IFS=,; echo "$*")"
wait
command -v bwrap >/dev/null || [ -x .venv/bin/bwrap ] ||
    fail "bubblewrap could not be fetched (see .venv/bubblewrap.log). Install your distribution's package bubblewrap."
