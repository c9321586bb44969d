"""Just enough of the WebDriver protocol to use a page in headless Chromium."""

import base64
import json
import os
import re
import shutil
import subprocess
import time
import urllib.request
from contextlib import contextmanager

TAB, ENTER, ESCAPE, END = "\ue004", "\ue007", "\ue00c", "\ue010"
UP, RIGHT, DOWN = "\ue013", "\ue014", "\ue015"
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --window-size=1600,1000"
).split()
AVAILABLE = bool(shutil.which("chromium") and shutil.which("chromedriver"))


class Browser:
    def __init__(self, port):
        self.url = f"http://127.0.0.1:{port}/session"
        root = hasattr(os, "geteuid") and os.geteuid() == 0  # Chromium will not sandbox root
        options = {"binary": shutil.which("chromium"), "args": FLAGS + ["--no-sandbox"] * root}
        wanted = {"goog:chromeOptions": options, "goog:loggingPrefs": {"browser": "ALL"}}
        self.url += "/" + self.call("", {"capabilities": {"alwaysMatch": wanted}})["sessionId"]

    def call(self, path, body=None, method=None):
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(self.url + path, data, method=method)
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(request, timeout=120) as response:
            return json.load(response)["value"]

    def open(self, place):
        """A file, or an address."""
        self.call("/url", {"url": place if isinstance(place, str) else place.resolve().as_uri()})

    def resize(self, width, height):
        """The size of the page itself. A window could not be as narrow as a phone."""
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call(
            "/goog/cdp/execute", {"cmd": "Emulation.setDeviceMetricsOverride", "params": size}
        )

    def ask(self, expression):
        return self.call("/execute/sync", {"script": f"return {expression}", "args": []})

    def texts(self, selector):
        found = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.ask(f"{found}.map(element => element.textContent.trim())")

    def find(self, selector):
        return self.call("/element", {"using": "css selector", "value": selector})

    def press(self, *keys):
        steps = [{"type": kind, "value": key} for key in keys for kind in ("keyDown", "keyUp")]
        self.call("/actions", {"actions": [{"type": "key", "id": "keys", "actions": steps}]})
        self.settle()

    def point(self, selector):
        steps = [{"type": "pointerMove", "origin": self.find(selector), "x": 0, "y": 0}]
        self.call("/actions", {"actions": [{"type": "pointer", "id": "mouse", "actions": steps}]})

    def use(self, selector, action, **details):
        (element,) = self.find(selector).values()
        # The driver would scroll it only to the window's edge, which is under the note bar.
        self.ask(
            f"document.querySelector({json.dumps(selector)}).scrollIntoView({{block: 'nearest'}})"
        )
        self.call(f"/element/{element}/{action}", details)
        self.settle()

    def click(self, selector):
        self.use(selector, "click")

    def type(self, selector, text):
        """Replace what a field holds."""
        self.use(selector, "clear")
        self.use(selector, "value", text=text)

    def settle(self):
        """Wait while the page waits for its server."""
        deadline = time.monotonic() + 120
        while self.ask("document.querySelector('main[inert]') !== null"):
            assert time.monotonic() < deadline, "the server never answered"
            time.sleep(0.03)

    def complaints(self):
        """Script errors, and anything that the page's policy had to block."""
        return self.call("/se/log", {"type": "browser"})

    def screenshot(self):
        return base64.b64decode(self.call("/screenshot"))


@contextmanager
def chromium():
    command = [shutil.which("chromedriver"), "--port=0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as driver:
        try:
            lines = (re.search(r"successfully on port (\d+)", line) for line in driver.stdout)
            browser = Browser(next(filter(None, lines))[1])
            try:
                yield browser
            finally:
                browser.call("", method="DELETE")
        finally:
            driver.terminate()
