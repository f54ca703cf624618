"""Set procnet up in .venv with nothing but Python, and then run the showcase or the tests.

python3 scripts/bootstrap.py showcase
python3 scripts/bootstrap.py test [PYTEST OPTIONS]
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
HOME = ROOT / ".venv"
PYTHON = HOME / ("Scripts/python.exe" if os.name == "nt" else "bin/python")

GATES = ("and26", "and28", "or29", "xor30", "xor32", "and33", "xor42", "xor44")
SHOWCASE = ("query", "models/circuit.bif.gz", *GATES, "--evidence", "models/circuit.json")
JOBS = {
    "showcase": (".", ["procnet", *SHOWCASE, "--tol", "0.001"]),
    "test": (".[test]", ["pytest", "--numprocesses", "auto", "--maxprocesses", "4"]),
}


def python(*arguments):
    return subprocess.call([PYTHON, "-m", *arguments], cwd=ROOT)


def main():
    if len(sys.argv) < 2 or sys.argv[1] not in JOBS:
        sys.exit(__doc__)
    if sys.version_info < (3, 11):  # noqa: UP036 - This script runs before anything checks that.
        sys.exit("procnet needs Python 3.11 or later")
    requirement, command = JOBS[sys.argv[1]]
    if not PYTHON.exists():
        print(f"Installing into {HOME}", file=sys.stderr)
        venv.create(HOME, with_pip=True)
    failed = python("pip", "install", "--quiet", "--disable-pip-version-check", "-e", requirement)
    sys.exit(failed or python(*command, *sys.argv[2:]))


if __name__ == "__main__":
    main()
