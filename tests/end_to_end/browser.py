"""Drives headless Chromium through its DevTools pipe, so no port is opened."""

import base64
import json
import os
import shutil
import subprocess

CHROMIUM = os.environ.get("CHROMIUM") or shutil.which("chromium")
QUIET = ["--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-sync"]


class Browser:
    def __init__(self, profile, width=1280, height=900):
        flags = ["--headless", "--disable-gpu", "--disable-quic", *QUIET, f"--user-data-dir={profile}"]
        flags += ["--no-sandbox"] if os.geteuid() == 0 else []
        # Chromium reads descriptor 3 and writes descriptor 4.
        command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 >/dev/null 2>&1', "sh", CHROMIUM, *flags, "--remote-debugging-pipe"]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.unread, self.events, self.last_id, self.session = b"", [], 0, None
        target = self.call("Target.createTarget", url="about:blank")["targetId"]
        self.session = self.call("Target.attachToTarget", targetId=target, flatten=True)["sessionId"]
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")
        self.resize(width, height)

    def resize(self, width, height):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)
        self.await_frame()

    def close(self):
        self.session = None
        self.call("Browser.close")
        self.process.communicate(timeout=30)

    def receive(self):
        while b"\0" not in self.unread:
            more = self.process.stdout.read1()
            assert more, "Chromium has ended"
            self.unread += more
        message, self.unread = self.unread.split(b"\0", 1)
        self.events.append(json.loads(message))
        return self.events[-1]

    def send(self, method, **params):
        self.last_id += 1
        session = {"sessionId": self.session} if self.session else {}
        self.process.stdin.write(
            json.dumps({"id": self.last_id, "method": method, "params": params, **session}).encode() + b"\0"
        )
        self.process.stdin.flush()

    def call(self, method, **params):
        self.send(method, **params)
        while (answer := self.receive()).get("id") != self.last_id:
            pass
        assert "error" not in answer, answer
        return answer["result"]

    def seen(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def await_event(self, method, since):
        while not (found := [event for event in self.events[since:] if event.get("method") == method]):
            self.receive()
        return found[0]["params"]

    def load(self, method, **params):
        since = len(self.events)
        self.call(method, **params)
        self.await_event("Page.loadEventFired", since)

    def open(self, path, fragment=""):
        self.load("Page.navigate", url=path.as_uri() + fragment)

    def open_as(self, url, path):
        """The browser is handed the file in place of an answer, so nothing is looked up or sent."""
        self.call("Fetch.enable")
        since = len(self.events)
        self.send("Page.navigate", url=url)
        request = self.await_event("Fetch.requestPaused", since)["requestId"]
        headers = [{"name": "Content-Type", "value": "text/html"}]
        body = base64.b64encode(path.read_bytes()).decode()
        self.call("Fetch.fulfillRequest", requestId=request, responseCode=200, responseHeaders=headers, body=body)
        self.await_event("Page.loadEventFired", since)

    def reload(self):
        self.load("Page.reload")

    def go(self, distance):
        """Back or Forward, within the page."""
        self.evaluate(f"new Promise(done => (addEventListener('hashchange', () => done()), history.go({distance})))")

    def evaluate(self, expression):
        result = self.call("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in result, result
        return result["result"].get("value")

    def each(self, selector, function):
        return self.evaluate(f"[...document.querySelectorAll({json.dumps(selector)})].map({function})")

    def texts(self, selector):
        return self.each(selector, "node => node.textContent")

    def centre(self, selector, index=0):
        box = self.evaluate(
            f"(node => (node.scrollIntoView({{block: 'nearest'}}), node.getBoundingClientRect().toJSON()))"
            f"(document.querySelectorAll({json.dumps(selector)})[{index}])"
        )
        return {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}

    def click(self, selector, index=0):
        at = self.centre(selector, index)
        for kind in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **at)
        self.await_frame()

    def scroll(self, selector, distance, control=False):
        wheel = {"type": "mouseWheel", "deltaX": 0, "deltaY": distance, "modifiers": 2 if control else 0}
        self.call("Input.dispatchMouseEvent", **wheel, **self.centre(selector))
        self.await_frame()

    def press(self, key, *commands):
        self.call("Input.dispatchKeyEvent", type="keyDown", key=key, commands=commands)
        self.call("Input.dispatchKeyEvent", type="keyUp", key=key)

    def clipboard(self):
        self.evaluate("document.body.appendChild(document.createElement('textarea')).focus()")
        self.press("v", "paste")
        return self.evaluate("document.activeElement.value")

    def pdf(self):
        return base64.b64decode(self.call("Page.printToPDF")["data"])

    def await_frame(self):
        self.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")

    def complaints(self):
        return self.seen("Runtime.exceptionThrown") + self.seen("Log.entryAdded")

    def screenshot(self, path):
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))
