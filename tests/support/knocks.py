"""A clean room in which everything that can knocks at a port of its own.

Each binds to the address first, which shows that it is its sandbox's loopback.
"""

from tests.support.project import EVAL

CODE = "import socket as s; s.socket().bind(('192.0.2.1', 0)); s.socket().connect_ex(('192.0.2.1', %d))"
KNOCK = f'"$EAT_PYTHON" -ISc "{CODE}"'
NEST = "from eat.sandbox.nested import *; start_candidate(['bash', 'knock.sh'], Path.cwd(), env=os.environ).wait()"
FILES = {
    "eat/eval.sh": f'{KNOCK % 1}\n"$EAT_PYTHON" -c "{NEST}"\n{EVAL}',
    "knock.sh": KNOCK % 2,
    "eat/pre_team.sh": KNOCK % 3,
    "long.sh": f"{KNOCK % 6}; echo knocked; sleep 600",
}
# The last job is cut short.
WORK = f"""
{KNOCK % 4}
eat gpu -- {KNOCK % 5}
eat gpu -- bash long.sh > /tmp/long & until [ -s /tmp/long ]; do sleep 0.05; done; kill -9 $!
echo 2 > src/a.txt
"""
PAYERS = ["judge", "judge", "hooks", "1-w", "1-w", "1-w"]
REFUSED = {(payer, f"192.0.2.1:{port}") for port, payer in enumerate(PAYERS, 1)}
