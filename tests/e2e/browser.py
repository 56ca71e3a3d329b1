"""Drives a page in Chromium or Firefox. Any console message or request fails a test."""
import json
import subprocess
from contextlib import contextmanager
from pathlib import Path

from harness import profcore, tool
from readers import NPM_TOOLS, npm_tool

NEXT_FRAMES = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"


class Page:
    def __init__(self, driver):
        self.driver = driver

    def __call__(self, *call):
        print(json.dumps(call), file=self.driver.stdin, flush=True)
        reply = json.loads(self.driver.stdout.readline())
        assert not reply["faults"], reply["faults"]
        return reply["result"]

    def open(self, source, name, *options):
        profcore("import", source, "-o", name, *options)
        self.visit(name)

    def visit(self, name, state="", width=1280):
        self("goto", "about:blank")
        self("setViewportSize", {"width": width, "height": 720})
        self("goto", Path(name).resolve().as_uri() + state)

    def travel(self, steps):
        """Back or Forward."""
        self("evaluate", f"new Promise(done => {{ onpopstate = () => done(); history.go({steps}); }})")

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
        self(f"mouse.{action}", round(box["x"] + 5), round(box["y"]))

    def press(self, *keys):
        for key in keys:
            self("keyboard.press", key)

    def of(self, selector, function, text=None):
        """Calls the function with the first such element that has that text."""
        test = "true" if text is None else f"one.textContent === {json.dumps(text)}"
        found = f"[...document.querySelectorAll({json.dumps(selector)})].find(one => {test})"
        return self("evaluate", f"({function})({found})")

    def place(self, selector, text=None):
        reveal = "one => (one.scrollIntoView({block: 'nearest'}), one.getBoundingClientRect().toJSON())"
        return self.of(selector, reveal, text)

    def shows(self, selector):
        return self.place(selector)["width"] > 0

    def click(self, selector, text=None):
        place = self.place(selector, text)
        self("mouse.click", round(place["x"] + place["width"] / 2), round(place["y"] + place["height"] / 2))

    def value(self, selector):
        return self.of(selector, "one => one.value")

    def enter(self, selector, value):
        """Into a field or a list."""
        self.of(selector, f"""one => {{
            one.focus();
            one.value = {json.dumps(value)};
            ["input", "change"].forEach(name => one.dispatchEvent(new Event(name)));
        }}""")

    def texts(self, selector):
        return self("evaluate", f"[...document.querySelectorAll({json.dumps(selector)})].map(one => one.textContent)")

    def drag(self, selector, start, end):
        """From one fraction of the element's width to another."""
        place = self.place(selector)
        for fraction, action in ((start, "down"), (end, "up")):
            self("mouse.move", round(place["x"] + fraction * place["width"]), round(place["y"] + 5))
            self(f"mouse.{action}")


@contextmanager
def page_in(browser):
    npm_tool("playwright-core")
    command = [tool("node"), Path(__file__).with_name("browser.js"), NPM_TOOLS, browser]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as driver:
        yield Page(driver)
