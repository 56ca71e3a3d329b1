"""The tests of the HTML report and the SVG, in Debian's Firefox."""
import pytest

import test_flamegraph
from browser import page_in
from harness import tool

globals().update({name: test for name, test in vars(test_flamegraph).items() if name.startswith("test_")})


@pytest.fixture(scope="module")
def page():
    with page_in(tool("firefox-esr", "firefox")) as opened:
        yield opened
