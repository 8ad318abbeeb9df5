"""Firefox through WebDriver BiDi, behind the few methods of a Playwright page that the tests use.

Playwright itself drives only its own build of Firefox.
"""

import base64
import itertools
import json
import re
import subprocess
from contextlib import contextmanager
from pathlib import Path

from websockets.sync.client import connect

KEYS = {"Tab": "\ue004", "Enter": "\ue007", "ArrowDown": "\ue015", "Space": " "}
PREFERENCES = {
    # Firefox cannot be told the theme for one page, so it has the dark one throughout.
    "layout.css.prefers-color-scheme.content-override": 0,
    "network.dns.disabled": True,  # so that its own services reach no server
}


@contextmanager
def launch(path, profile):
    lines = (f"user_pref({json.dumps(pair)[1:-1]});" for pair in PREFERENCES.items())
    Path(profile, "user.js").write_text("\n".join(lines))
    options = ["--headless", "--offline", "--profile", profile, "--remote-debugging-port", "0"]
    with subprocess.Popen([path, *options], stderr=subprocess.PIPE, text=True) as process:
        try:
            found = filter(None, (re.search(r"ws://\S+", line) for line in process.stderr))
            with connect(next(found)[0] + "/session", max_size=None, proxy=None) as socket:
                yield Firefox(socket)
        finally:
            process.terminate()


class Firefox:
    def __init__(self, socket):
        self.socket, self.ids, self.errors = socket, itertools.count(), []
        self.send("session.new", capabilities={})
        self.send("session.subscribe", events=["log.entryAdded"])

    def send(self, method, **params):
        sent = next(self.ids)
        self.socket.send(json.dumps({"id": sent, "method": method, "params": params}))
        while (reply := json.loads(self.socket.recv(120))).get("id") != sent:
            self.errors.append(reply["params"]["text"])
        assert reply["type"] == "success", reply
        return reply["result"]


class Page:
    def __init__(self, firefox):
        self.firefox, self.keyboard = firefox, self
        self.user = firefox.send("browser.createUserContext")  # with a storage of its own
        self.context = firefox.send("browsingContext.create", type="tab", **self.user)["context"]

    def _send(self, method, **params):
        return self.firefox.send(method, context=self.context, **params)

    def _act(self, kind, actions):
        self._send("input.performActions", actions=[{"type": kind, "id": kind, "actions": actions}])

    def goto(self, url):
        self._send("browsingContext.navigate", url=url, wait="complete")

    def reload(self):
        self._send("browsingContext.reload", wait="complete")

    def go_back(self):
        self._send("browsingContext.traverseHistory", delta=-1)

    def set_viewport_size(self, size):
        self._send("browsingContext.setViewport", viewport=size)

    def pdf(self, format):
        assert format == "A4"
        printed = self._send("browsingContext.print", page={"width": 21, "height": 29.7})
        return base64.b64decode(printed["data"])

    def close(self):
        self.firefox.send("browser.removeUserContext", **self.user)

    def evaluate(self, function, argument=None):
        call = f"({function})({json.dumps(argument)})"
        reply = self.firefox.send(
            "script.evaluate",
            expression=f"(async () => JSON.stringify(await {call}))()",
            target={"context": self.context},
            awaitPromise=True,
        )
        assert reply["type"] == "success", reply
        return json.loads(reply["result"].get("value", "null"))

    def inner_text(self, selector):
        return self.evaluate("(selector) => document.querySelector(selector).innerText", selector)

    def click(self, selector):
        place = self.evaluate(
            """(selector) => {
              const element = document.querySelector(selector);
              element.scrollIntoView({ block: "nearest" });
              const box = element.getBoundingClientRect();
              return { x: box.x + box.width / 2, y: box.y + box.height / 2 };
            }""",
            selector,
        )
        clicks = [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")]
        self._act("pointer", [{"type": "pointerMove", **place}, *clicks])

    def fill(self, selector, text):
        self.click(selector)
        self.evaluate("() => document.activeElement.select()")
        self.type(text)

    def press(self, key):
        self.type(KEYS.get(key, key))

    def type(self, text):
        kinds = "keyDown", "keyUp"
        self._act("key", [{"type": kind, "value": key} for key in text for kind in kinds])
