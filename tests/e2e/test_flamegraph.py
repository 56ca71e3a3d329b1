"""The HTML report and the SVG, driven in Chromium. test_wide_flamegraph.py repeats this in Firefox."""
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest

from browser import page_in
from harness import compile_c, profcore, statistical, tool
from journal_writer import Journal
from made_profiles import HOSTILE_NAMES, write_folded, write_hostile, write_pprof, write_server

SVG_LABELS = "#boxes g:not(.hidden) text"
SVG_TEXT = "{http://www.w3.org/2000/svg}text"


@pytest.fixture(scope="module")
def page():
    with page_in(tool("chromium", "chromium-browser")) as opened:
        yield opened


def test_zoom_search_and_invert(page):
    page.open(write_server("in.pb"), "out.html")
    whole = ["all", "main serve", "parse render compress", "copy render", "copy"]
    assert page.rows() == whole
    assert page.box("main")["width"] / page.box("all")["width"] == pytest.approx(0.75, abs=0.01)
    page.point("move", "parse")
    assert page.texts("#tooltip dd") == ["600 ms (60.0%)", "200 ms (20.0%)"]
    page.point("click", "parse")
    assert page.rows() == ["all", "main", "parse", "copy"]
    page.click("#reset")
    assert page.rows() == whole

    for query, share in (("copy", "55.0%"), ("REND", "0.0%"), ("render|copy", "55.0%"), ("(", "0.0%")):
        page.enter("#search", query)
        assert page.texts("#matched") == [f"{share} matched"]
    page.click("#views button", "Inverted")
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
    page.click("#views button", "Functions")
    assert page.texts("td.name")[:3] == ["copy", "compress", "parse"]
    page.click("th button", "Total")
    assert page.texts("td.name") == ["main", "parse", "copy", *page.texts("td.name")[3:5], "render"]
    page.click("th button", "Function")
    assert page.texts("td.name") == sorted(page.texts("td.name"))

    page.press("1")
    assert "back (2): 25.0%" in page.texts("#thread option")
    page.enter("#thread", "back (2)")
    assert page.rows() == ["all", "serve", "compress"]
    page.click("#series button", "Off-CPU time")
    assert page.rows() == ["all", "serve", "poll"]
    page.click("#series button", "CPU + off-CPU")
    assert page.rows() == ["all", "serve", "poll compress"]

    background = "getComputedStyle(document.body).backgroundColor"
    light = page("evaluate", background)
    page.press("t")
    assert page("evaluate", background) != light


def test_back_reload_and_links(page):
    page.open(write_server("in.pb"), "out.html")
    whole, zoomed = page.rows(), ["all", "main", "parse", "copy"]
    page.point("click", "parse")
    page.press("2")
    page.point("click", "compress")
    page.press("3", "1", "/", "c", "o", "p", "Enter")
    assert page.rows() == zoomed, "other views keep the zoom"
    page.press("?", "Escape")
    assert page.rows() == zoomed and not page.shows("#about"), "Esc closes only the help"
    page.enter("#thread", "front (1)")
    page.click("#series button", "Samples")
    link = page("evaluate", "location.hash")
    page("reload")
    assert page.rows() == zoomed and page.texts("#status") == ["600 (80.0%): parse"]
    assert page.value("#search") == "cop" and page.value("#thread") == "front (1)"
    page.travel(-2)
    assert page.texts("#matched") == ["55.0% matched"] and page.value("#thread") == ""
    page.travel(-1)
    assert page.value("#search") == "", "what was typed is one step"
    page.travel(-2)
    assert page.rows() == ["all", "compress", "serve"]
    page.travel(-3)
    assert page.rows() == whole
    page.visit("out.html", link)
    assert page.rows() == zoomed and page.texts("#matched") == ["73.3% matched"]
    page.visit("out.html", "#view=source&value=x&zoom=99-x-1&focus=length&selected=-1&range=5-2&sort=%")
    assert page.rows() == whole


@pytest.mark.parametrize("name", ["out.html", "out.svg"])
def test_a_query_is_text_unless_it_can_only_be_a_pattern(page, name):
    counts = {"operator()": 1, "operator new": 20, "a.b": 2, "axb": 30, "operator|": 4, "f(char*)": 8, "f(cha)": 35}
    page.open(write_folded("in.folded", {f"main;{leaf}": count for leaf, count in counts.items()}), name)
    for query, share in (("operator()", 1), ("a.b", 2), ("operator|", 4), ("(char*)", 8), ("operator[]", 0),
                         ("operator||", 0), ("operator+", 0), ("/a.b/", 32), ("^a.*b$", 32), ("operator()|axb", 31),
                         ("axb|", 30), ("/(/", 0)):
        page.enter("#search", query)
        assert (query, page.texts("#matched")) == (query, [f"{share}.0% matched"])


NAMES = {  # and what is left of each in 24 and in 12 columns
    "void ns::Map<int, std::pair<a, b> >::insert(int const&) const": ("ns::Map::insert", "Map::insert"),
    "draw(int) const [clone .isra.0]": ("draw", "draw"),
    "a_long_namespace::Widget::f() const@plt": ("Widget::f@plt", "f@plt"),
    "cmd/compile/internal/ssa.(*Func).Compile": ("(*Func).Compile", "Compile"),
    "llvm::AVeryLongLoopPassManager::run()": ("AVeryLongLoopPassM…::run", "AVeryL…::run"),
    "<my::shapes::Point<T> as core::fmt::Debug>::fmt": ("<Point as Debug>::fmt", "<Point…::fmt"),
    "<my::shapes::Point<T> as core::fmt::Display>::fmt": ("<Point as Display>::fmt", "<Point…::fmt"),
    "core::fmt::num::<impl core::fmt::Debug for u32>::fmt": ("<u32 as Debug>::fmt", "<u32 a…::fmt"),
    "core::ptr::drop_in_place::<alloc::vec::Vec<u8>>::h0123456789abcdef": ("core::ptr::drop_in_place", "drop_in_pla…"),
    "std::ostream& std::operator<< <char>(std::ostream&, char)": ("std::operator<<", "operator<<"),
    "(anonymous namespace)::go(int)::{lambda(int)#2}::operator()(int) const":
        ("go::{lambda…::operator()", "operator()"),
    "java.util.concurrent.ConcurrentHashMap.get": ("ConcurrentHashMap.get", "get"),
    "py::Parser.parse.<locals>.<listcomp>": ("parse.<locals>.<listcom…", "parse.<loca…"),
    "py::<module>:/home/someone/app.py": ("py::<module>", "py::<module>"),
    "tcp_write_xmit_and_more.constprop.0": ("tcp_write_xmit_and_more…", "tcp_write_x…"),
    "libLLVM.so.19.1+0x20b2890": ("libLLVM+0x20b2890", "0x20b2890"),
    "計算する関数の名前がとても長い": ("計算する関数の名前がと…", "計算する関…"),
}


@pytest.mark.parametrize("which, columns", [(0, 24), (1, 12)])
def test_names_keep_what_matters(page, which, columns):
    width = 7 * columns + 9  # of the image's 1176 pixels
    page.open(write_folded("in.folded", {";".join(NAMES): width, "rest": 1176 - width}), "out.svg")
    as_image = [text.text for text in ElementTree.parse("out.svg").iter(SVG_TEXT)][-len(NAMES):]
    assert as_image == [forms[which] for forms in NAMES.values()]
    fitted = page("evaluate", f"boxes.slice(2).map(box => fitName(box.labels, {columns}))")
    assert fitted == as_image
    assert page("evaluate", "boxes.every(({text, rect}) => text.getBBox().width < rect.getBBox().width)")


def test_svg(page):
    page.open(write_server("in.pb"), "out.svg")
    assert len(page.texts(SVG_LABELS)) == 9
    page.click("#boxes text", "parse")
    assert page.texts(SVG_LABELS) == ["all", "main", "parse", "copy"]
    page.click("#reset")
    page.press("ArrowDown", "ArrowRight", "Enter", "/", *"render|copy", "Enter")
    page("reload")
    assert page.texts(SVG_LABELS) == ["all", "serve", "compress"]
    assert page.texts("#matched") == ["55.0% matched"] and len(page.texts(".match")) == 4
    page.travel(-2)
    assert len(page.texts(SVG_LABELS)) == 9 and not page.texts(".match")


def write_thin_branches():
    return write_folded("in.folded", {"main;wide": 13000, **{f"main;f{i}": 1 for i in range(13000)}})


def test_svg_searches_what_it_does_not_draw(page):
    page.open(write_thin_branches(), "out.svg")
    page.enter("#search", "f")
    assert len(page.texts(SVG_LABELS)) == 3 and page.texts("#matched") == ["50.0% matched"]


def test_thin_boxes_open_up_and_long_lists_say_so(page):
    page.open(write_thin_branches(), "out.html")
    page.press("2")
    group = next(box["text"] for box in page.boxes() if box["text"].endswith(" more"))
    page.point("click", group)
    page.press(*["ArrowDown", "Enter"] * 3)
    assert page.rows()[1].startswith("f0 f1 ")
    page.press("ArrowDown", "Enter")
    assert page.rows() == ["all", "f0", "main"]
    page.press("ArrowDown")
    assert page.texts("#side .more") == ["and 12,981 more"]
    page.click("#side .more")
    assert len(page.texts("#side .entry")) == 220


def test_the_keyboard_alone(page):
    page.open(write_server("in.pb"), "out.html")
    page.press("3", "ArrowDown", "ArrowDown", "ArrowDown", "Enter")
    assert page.rows() == ["parse", "copy"]
    page.press("Tab", "Tab", "Tab", "Enter")  # past Focus and Close, to its caller
    assert page.texts("#side h3") == ["main"]
    page.press("Tab", "Enter", "ArrowDown")
    assert page.rows()[0] == "main"
    page.press("3", "Tab", "Tab", "Tab", "Enter", "Enter")
    assert page.texts("td.name")[0] == "render" and page.texts(":focus") == ["Total"]


@pytest.mark.parametrize("width", [390, 900])
def test_any_width(page, width):
    profcore("import", write_machine(), "-o", "out.html")
    page.visit("out.html", width=width)
    page.point("click", "query")
    assert page.texts("#side h2") == ["Called by"]
    page.press("3")
    for selector in ("#side .entry", "#legend", "td.name", "#search", "#process", "#strip"):
        place = page.place(selector)
        assert place["width"] > 40 and place["right"] <= width, selector
    assert page.place("td.name")["width"] > 180
    assert page("evaluate", "document.documentElement.scrollWidth") <= width


def contrast(first, second):
    """As WCAG defines it, of two colors such as #1b1612."""
    def luminance(color):
        parts = [int(color[at:at + 2], 16) / 255 for at in (1, 3, 5)]
        linear = [part / 12.92 if part <= 0.04045 else ((part + 0.055) / 1.055) ** 2.4 for part in parts]
        return sum(weight * part for weight, part in zip((0.2126, 0.7152, 0.0722), linear)) + 0.05
    return max(luminance(first), luminance(second)) / min(luminance(first), luminance(second))


def test_contrast(page):
    page.open(write_server("in.pb"), "out.html")
    page.press("t")
    page.enter("#search", "parse")
    assert contrast(page.box("parse")["paper"], page.box("main")["paper"]) >= 4.5
    page.press("Enter")
    for key in ("1", "t", "Escape", "t"):
        page.press(key)
        assert min(contrast(box["paper"], box["ink"]) for box in page.boxes()) >= 4.5


def write_machine():
    """For a second, two processes of db and one of web. In the first half db runs query, and then vacuum."""
    journal = Journal()
    for pid, name in ((10, "db: writer"), (11, "db: reader"), (12, "web")):
        journal.process(pid, name)
        journal.thread(pid, pid, name)
    journal.labels(12, {"systemd.unit": "web.service"})
    view = journal.location(("view", "app.py", 3), language="cpython")
    for time in range(1000):
        if time % 2:
            journal.sample(time, ["main", "query" if time < 500 else "vacuum"], *[10 + (time % 10 == 1)] * 2)
        else:
            journal.sample(time, ["main", view], 12, 12, labels=[("route", "/a" if time % 10 else "/b")])
    return journal.save()


def test_choosing_a_program_a_process_or_a_label(page):
    page.open(write_machine(), "out.html")
    assert "Python" in page.texts("#legend span") and not page.shows("#filtered")
    for chooser, choice, row, total in (("program", "db", "query vacuum", 500),
                                        ("process", "db: reader (11)", "query vacuum", 100),
                                        ("label", "systemd.unit=web.service", "view (Python)", 500),
                                        ("label", "route=/b", "view (Python)", 100)):
        page.enter(f"#{chooser}", choice)
        assert page.rows() == ["all", "main", row]
        assert page.texts("#facts span")[1] == f"CPU time {total} ms of 1.00 s"
        assert page.texts("#filters") == [f"Filtered: only {chooser} {choice}"]
        page.click("#unfilter")
    page.open("in.profcore", "out.html", "--process", "web", "--from", "100ms", "-o", "out.svg")
    assert page.texts("#notes li")[0].endswith("kept by --process web --from 100ms")
    assert "kept by --process web" in Path("out.svg").read_text() and ", in Python" in Path("out.svg").read_text()


def test_the_timeline_selects_a_range(page):
    page.open(write_machine(), "out.html")
    page.drag("#strip", 0.8975, 0.6025)
    assert page.texts("#filters") == ["Filtered: only 0.600 to 0.900 s"]
    assert page.rows()[2] in ("vacuum view (Python)", "view (Python) vacuum")
    assert page.texts("#facts b")[1] == "300 ms"
    page.press("Escape", "ArrowRight", "ArrowRight")
    page("keyboard.down", "Shift")
    page.press("ArrowRight")
    page("keyboard.up", "Shift")
    page("reload")
    assert page.texts("#range") == ["0.050 to 0.150 s"] and page.texts("#facts b")[1] == "100 ms"
    page.open(write_server("in.pb"), "out.html")
    assert not page.shows("#timeline")


def test_waits_rank_as_in_the_text_and_count_for_their_whole_time(page):
    journal = Journal()
    library, kernel = journal.module("/usr/lib/libc.so.6"), journal.location("schedule", category=1)

    def wait(end, duration, function, call, tid):
        stack = ["main", function, journal.location(call, module=library), kernel]
        journal.wait(end, duration, stack, "blocked", tid=tid)

    wait(600, 600, "nap", "nanosleep", 10)
    wait(1000, 400, "update", "pthread_mutex_lock", 10)
    wait(1000, 1000, "spare", "pthread_cond_wait", 11)
    page.open(journal.save(), "out.html", "--value", "off_cpu", "-o", "out.txt")
    assert re.findall(r"([\d.]+%) +(\d+ ms)  (\w+) +(\w+)", Path("out.txt").read_text().split("Waits, by")[1])[:2] == [
        ("40.0%", "400 ms", "lock", "update"), ("60.0%", "600 ms", "sleep", "nap")]
    assert page.texts("#side .entry") == ["update40.0%lock, 400 ms", "nap60.0%sleep, 600 ms", "sparecondition, 1.00 s"]
    page.visit("out.html", "#range=100-130&view=table")
    assert page.texts("#range") == ["0.500 to 0.650 s"]
    assert page.texts("#side small") == ["lock, 50.0 ms", "sleep, 100 ms", "condition, 150 ms"]
    assert page.texts("td.name")[:2] == ["nap", "update"]


def test_heap_and_lock_values(page):
    journal = Journal()
    journal.describe_heap()
    journal.allocate(100, ["main", "leak"], 0x1000, 3 << 20)
    journal.allocate(700, ["main", "churn"], 0x2000, 1 << 20)
    journal.release(800, 0x2000)
    journal.sample(1000, ["main", "update"], count=0, cpu_ns=0, values=[
        ("contentions", "count", 1200), ("delay", "nanoseconds", 5000), ("delay_caused", "nanoseconds", 7000000)])
    page.open(journal.save(), "out.html")
    for label, figure in (("Bytes allocated", "4.00 MiB"), ("Objects allocated", "2"), ("Bytes in use", "3.00 MiB"),
                          ("Objects in use", "1"), ("Contentions", "1,200"), ("Delay", "5.00 µs"),
                          ("Delay caused", "7.00 ms")):
        page.click("#series button", label)
        page.point("move", "main")
        assert page.texts("#tooltip dd")[0] == f"{figure} (100.0%)"
    assert page.texts("#side h2") == ["Delay caused, by the program's own function"]
    page.visit("out.html", "#range=100-200&value=alloc_space")
    assert page.rows() == ["all", "main", "churn"]
    page.click("#series button", "Bytes in use")
    assert page.rows() == ["all", "main", "leak"] and not page.shows("#strip")


def test_source_lines_and_their_counts(page):
    Path("app.py").write_text("def walk(n):\n    step()\n    walk(n - 1) < 1\n" + "\n" * 20 + "SECRET = 1\n")
    journal = Journal()
    step, again = (journal.location(("walk", "app.py", line), language="cpython") for line in (2, 3))
    for time, stack in enumerate([[again, again, step]] * 3 + [[again, again], [step, "step"]]):
        journal.sample(time, stack)
    page.open(journal.save(), "out.html", "--embed-sources", "--source-dir", ".", "--value", "samples")
    page.press("4")
    assert page.texts("#source td")[4:12] == ["3", "4", "2", "    step()", "1", "4", "3", "    walk(n - 1) < 1"]
    assert "SECRET" not in Path("out.html").read_text()
    for options in ([], ["--embed-sources"], ["--source-dir", "."]):  # a path in a profile opens nothing by itself
        profcore("import", "in.profcore", "-o", "out.html", *options)
        assert "walk(n - 1)" not in Path("out.html").read_text()


def test_source_of_a_recorded_program(page):
    compile_c("two_loops.c", "loops", "-g")
    profcore("--embed-sources", "-o", "out.html", "./loops", 10, 150)
    page.visit("out.html", "#view=source")
    with statistical():
        assert any("for (" in line or "while (" in line for line in page.texts("#source .code"))


def test_hostile_names_stay_text(page):
    for name in ("out.svg", "out.html"):
        page.open(write_hostile("in.pb"), name, "--profile-name", HOSTILE_NAMES[0])
        assert page("evaluate", "[window.hacked ?? 0, document.querySelectorAll('img').length]") == [0, 0]
    assert page.texts("h1") == [HOSTILE_NAMES[0]]
    page.press("3")
    assert {*HOSTILE_NAMES[:6], "{{data}} %s%n", "__proto__"} < {*page.texts("td.name")}
    page.click("td.name", HOSTILE_NAMES[1])
    assert page.texts("#side h3") == [HOSTILE_NAMES[1]]
    assert page("evaluate", "document.querySelectorAll('img').length") == 0


def test_differential_page(page):
    write_folded("a.folded", {"main;slower": 1000, "main;gone": 500, "main;same": 1000})
    write_folded("b.folded", {"main;slower": 1700, "main;same": 1010})
    profcore("diff", "-o", "out.html", "a.folded", "b.folded")
    page.visit("out.html")
    assert page.rows() == ["all", "main", "slower same"]
    assert page.texts("#side .entry") == ["slower+700", "gone-500", "same~ +10", "gone-500"]
    assert page.texts("#facts span") == ["Samples before 2,500", "after 2,710"]
    page.click("#series button", "Gone")
    assert page.rows() == ["gone", "main", "gone"]
    page.click("#series button", "Before")
    page.point("move", "gone")
    assert page.texts("#tooltip dd") == ["500 → 0 (gone)"]


def test_a_diff_of_shares_shows_no_scaled_amount(page):
    write_folded("a.folded", {"main;slower": 1000, "main;same": 3000})
    write_folded("b.folded", {"main;slower": 6000, "main;same": 6000})
    profcore("diff", "--relative", "-o", "out.html", "a.folded", "b.folded")
    page.visit("out.html")
    page.point("move", "slower")
    assert page.texts("#tooltip dd") == ["25.0% → 50.0% (+100.0%)", "1,000 → 6,000 in total"]
    assert page.texts("#facts b") == ["4,000", "12,000"] and "slower+25.0 pt" in page.texts("#side .entry")


@pytest.mark.parametrize("name", ["out.html", "out.svg"])
def test_nothing_to_draw(page, name):
    page.open(write_pprof("in.pb", [(["main", "a"], [1, 5]), (["main", "b"], [1, -5])]), name)
    page.press("ArrowDown", "Enter", "2", "3", "Enter", "/", "a", "Escape")
    assert page.rows() == ["a"] if name == "out.html" else page.texts(SVG_LABELS) == []


def test_100000_stacks_paint_only_what_is_in_sight(page):
    stacks = {";".join(f"f{level}_{digit}" for level, digit in enumerate(f"{i:05}")): 1 for i in range(100000)}
    page.open(write_folded("in.folded", stacks), "out.html")
    assert len(page.rows()[1].split()) == 10
    for _ in range(5):
        page.press("ArrowDown", "Enter")
    assert page.rows() == ["all", "f0_0", "f1_0", "f2_0", "f3_0", "f4_0"]
    page.press("2")
    page.enter("#search", "f2_7")
    assert page.texts("#matched") == ["10.0% matched"] and page.rows()[1].startswith("f4_")


def test_the_deepest_stack(page):
    page.open(write_folded("in.folded", {";".join(["again"] * 65534 + ["leaf"]): 1}), "out.html")
    page("evaluate", "document.getElementById('graph').scrollTop = 1e9")
    assert page.rows()[-1] == "leaf"
    page.press("2")
    assert page.rows()[:3] == ["all", "leaf", "again"]
