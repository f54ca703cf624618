"""Running TLC on a module of spec/, or on one that a test has written."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

import pytest

SPEC = Path(__file__).parent.parent / "spec"
PASSED, DEADLOCK, BROKEN_INVARIANT, BROKEN_PROPERTY = 0, 11, 12, 13

# TLC listens on every interface, so it gets a network of its own with nothing but loopback.
_ISOLATED = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"']


class Outcome(NamedTuple):
    status: int
    output: str

    @property
    def states(self):
        return int(re.findall(r"([\d,]+) distinct states found", self.output)[-1].replace(",", ""))

    @property
    def broken(self):
        """The invariant or action property that TLC names, if any."""
        found = re.search(r"(?:Invariant|Action property) (\w+) is violated", self.output)
        return found and found[1]


def tlc(module, files=None):
    """Check `module`.tla against `module`.cfg, in a copy of spec/.

    `files` maps names to text, and adds to that copy or replaces its files. The test is skipped
    where TLC is missing, and fails if TLC stops for any reason but a verdict.
    """
    jar = Path(os.environ.get("TLA2TOOLS_JAR", "tla2tools.jar")).resolve()
    if not jar.is_file() or not all(map(shutil.which, ["java", "unshare", "ip"])):
        pytest.skip(
            "needs TLC: apt-get install default-jre-headless iproute2, and name the TLA+ project's"
            " tla2tools.jar in TLA2TOOLS_JAR"
        )
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(SPEC, folder, dirs_exist_ok=True)
        for name, text in (files or {}).items():
            Path(folder, name).write_text(text)
        java = ["java", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Xmx1g", "-Xss16m"]
        java += [f"-Djava.io.tmpdir={folder}", "-cp", jar, "tlc2.TLC", "-workers", "1", module]
        done = subprocess.run(
            [*_ISOLATED, "tlc", *java], cwd=folder, capture_output=True, text=True, timeout=600
        )
    output = done.stdout + done.stderr
    assert done.returncode in (PASSED, DEADLOCK, BROKEN_INVARIANT, BROKEN_PROPERTY), output
    return Outcome(done.returncode, output)
