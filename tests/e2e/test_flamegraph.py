"""The HTML report and the SVG, driven in Chromium. Any console message or request fails a test."""
import json
import subprocess
from pathlib import Path

import pytest

from harness import profcore, tool
from made_profiles import HOSTILE_NAMES, write_folded, write_hostile, write_server
from readers import NPM_TOOLS, npm_tool

NEXT_FRAMES = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"


class Page:
    def __init__(self, driver):
        self.driver = driver

    def __call__(self, *call):
        print(json.dumps(call), file=self.driver.stdin, flush=True)
        reply = json.loads(self.driver.stdout.readline())
        assert not reply["faults"]
        return reply["result"]

    def open(self, source, name, *options):
        profcore("import", source, "-o", name, *options)
        self("goto", Path(name).resolve().as_uri())

    def boxes(self):
        return self("evaluate", f"{NEXT_FRAMES}.then(() => window.painted)")

    def rows(self):
        rows = {}
        for box in self.boxes():
            rows.setdefault(box["y"], []).append(box["text"])
        return [" ".join(row) for row in rows.values()]

    def box(self, name):
        return next(box for box in self.boxes() if box["text"] == name)

    def point(self, action, name):
        box = self.box(name)
        self(f"mouse.{action}", box["x"] + 5, box["y"])

    def press(self, *keys):
        for key in keys:
            self("keyboard.press", key)

    def texts(self, selector):
        return self("evaluate", f"[...document.querySelectorAll({json.dumps(selector)})].map(one => one.textContent)")


@pytest.fixture(scope="module")
def page():
    playwright = NPM_TOOLS / npm_tool("playwright-core").name
    command = [tool("node"), Path(__file__).with_name("chromium.js"), playwright, tool("chromium", "chromium-browser")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as driver:
        yield Page(driver)


def test_zoom_search_and_invert(page):
    page.open(write_server("in.pb"), "out.html")
    whole = ["all", "main serve", "parse render compress", "copy render", "copy"]
    assert page.rows() == whole
    assert page.box("main")["width"] / page.box("all")["width"] == pytest.approx(0.75, abs=0.01)
    page.point("move", "parse")
    assert page.texts("#tooltip dd") == ["600 ms (60.0%)", "200 ms (20.0%)"]
    page.point("click", "parse")
    assert page.rows() == ["all", "main", "parse", "copy"]
    page("click", "#reset")
    assert page.rows() == whole

    for query, share in (("copy", "55.0%"), ("REND", "0.0%"), ("render|copy", "55.0%"), ("(", "0.0%")):
        page("fill", "#search", query)
        assert page.texts("#matched") == [f"{share} matched"]
    page("click", "text=Inverted")
    assert page.rows() == ["all", "copy compress parse", "parse render serve main", "main render", "main"]


def test_keyboard_and_focus(page):
    page.open(write_server("in.pb"), "out.html")
    page.press("ArrowDown", "ArrowDown", "ArrowRight", "Enter")
    assert page.rows() == ["all", "main", "render", "render", "copy"]
    assert page.texts("#status") == ["150 ms (15.0%): render"]
    page.press("ArrowDown", "ArrowDown", "f", "2")
    assert page.rows() == ["copy", "parse render", "main render", "main"]
    assert page.texts("#side .entry") == ["parse40.0%", "render15.0%"]
    page.press("Escape", "1", "/", "s", "e", "r", "Enter")
    assert page.rows()[0] == "all" and page.texts("#matched") == ["25.0% matched"]


def test_table_threads_values_and_theme(page):
    page.open(write_server("in.pb"), "out.html")
    page("click", "#views >> text=Functions")
    assert page.texts("td.name")[:3] == ["copy", "compress", "parse"]
    page("click", "th >> text=/^Total$/")
    assert page.texts("td.name") == ["main", "parse", "copy", *page.texts("td.name")[3:5], "render"]
    page("click", "th >> text=Function")
    assert page.texts("td.name") == sorted(page.texts("td.name"))

    page.press("1")
    page("selectOption", "#threads", {"label": "back (2): 25.0%"})
    assert page.rows() == ["all", "serve", "compress"]
    page("click", "#series >> text=Off-CPU time")
    assert page.rows() == ["all", "serve", "poll"]
    page("click", "text=CPU + off-CPU")
    assert page.rows() == ["all", "serve", "poll compress"]

    background = "getComputedStyle(document.body).backgroundColor"
    light = page("evaluate", background)
    page.press("t")
    assert page("evaluate", background) != light


def test_long_names_lose_their_least_telling_parts(page):
    page.open(write_server("in.pb"), "out.html")
    name = "void ns::Map<int, std::pair<a, b> >::insert(int const&) const"
    assert page("evaluate", f"[99, 20, 12, 5, 2].map(room => fitName({name!r}, room))") == [
        name, "ns::Map::insert", "Map::insert", "inse…", ""]
    assert page("evaluate", "fitName('cmd/compile/internal/ssa.Compile', 15)") == "ssa.Compile"
    assert page("evaluate", "fitName('llvm::LoopPassManager::run()', 14)") == "LoopPass…::run"


def test_svg(page):
    page.open(write_server("in.pb"), "out.svg")
    shown = "#boxes g:not(.hidden) text"
    assert len(page.texts(shown)) == 9
    page("click", "#boxes g:has-text('parse') rect")
    assert page.texts(shown) == ["all", "main", "parse", "copy"]
    page("click", "#reset")
    page("click", "#search")
    page("keyboard.type", "render|copy")
    assert page.texts("#matched") == ["55.0% matched"] and len(page.texts(".match")) == 4


def test_hostile_names_stay_text(page):
    for name in ("out.svg", "out.html"):
        page.open(write_hostile("in.pb"), name, "--profile-name", HOSTILE_NAMES[0])
        assert page("evaluate", "[window.hacked ?? 0, document.querySelectorAll('img').length]") == [0, 0]
    assert page.texts("h1") == [HOSTILE_NAMES[0]]
    page.press("3")
    assert {*HOSTILE_NAMES[:6], "{{data}} %s%n", "__proto__"} < {*page.texts("td.name")}
    page("click", "td.name >> text=onerror")
    assert page.texts("#side h3") == [HOSTILE_NAMES[1]]
    assert page("evaluate", "document.querySelectorAll('img').length") == 0


def test_differential_page(page):
    write_folded("a.folded", {"main;slower": 1000, "main;gone": 500, "main;same": 1000})
    write_folded("b.folded", {"main;slower": 1700, "main;same": 1010})
    profcore("diff", "-o", "out.html", "a.folded", "b.folded")
    page("goto", Path("out.html").resolve().as_uri())
    assert page.rows() == ["all", "main", "slower same"]
    assert page.texts("#side .entry") == ["slower+700", "gone-500", "same~ +10"]
    page("click", "#series >> text=Before")
    page.point("move", "gone")
    assert page.texts("#tooltip dd") == ["500 → 0 (-100.0%)"]


def test_100000_stacks_paint_only_what_is_in_sight(page):
    stacks = {";".join(f"f{level}_{digit}" for level, digit in enumerate(f"{i:05}")): 1 for i in range(100000)}
    page.open(write_folded("in.folded", stacks), "out.html")
    assert len(page.rows()[1].split()) == 10
    for _ in range(5):
        page.press("ArrowDown", "Enter")
    assert page.rows() == ["all", "f0_0", "f1_0", "f2_0", "f3_0", "f4_0"]
    page.press("2")
    page("fill", "#search", "f2_7")
    assert page.texts("#matched") == ["10.0% matched"] and page.rows()[1].startswith("f4_")


def test_the_deepest_stack(page):
    page.open(write_folded("in.folded", {";".join(["again"] * 65534 + ["leaf"]): 1}), "out.html")
    page("evaluate", "document.getElementById('graph').scrollTop = 1e9")
    assert page.rows()[-1] == "leaf"
    page.press("2")
    assert page.rows()[:3] == ["all", "leaf", "again"]
