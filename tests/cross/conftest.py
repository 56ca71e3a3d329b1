import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
from retries import pytest_runtest_makereport, pytest_runtest_protocol  # noqa: E402,F401
