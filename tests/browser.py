"""Just enough of the WebDriver protocol to use a page in headless Chromium."""

import base64
import json
import os
import re
import shutil
import subprocess
import urllib.request
from contextlib import contextmanager

TAB, RIGHT, END = "\ue004", "\ue014", "\ue010"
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

    def open(self, path):
        self.call("/url", {"url": path.resolve().as_uri()})

    def ask(self, expression):
        return self.call("/execute/sync", {"script": f"return {expression}", "args": []})

    def press(self, *keys):
        steps = [{"type": kind, "value": key} for key in keys for kind in ("keyDown", "keyUp")]
        self.call("/actions", {"actions": [{"type": "key", "id": "keys", "actions": steps}]})

    def point(self, selector):
        element = self.call("/element", {"using": "css selector", "value": selector})
        steps = [{"type": "pointerMove", "origin": element, "x": 0, "y": 0}]
        self.call("/actions", {"actions": [{"type": "pointer", "id": "mouse", "actions": steps}]})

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
