"""`rewarp dap`: with Microsoft's test client, and with messages that no client would send."""

import json
import re
import shutil
import subprocess
import unittest

from case import BUILD, GALLERY, NVCC, REWARP, ROOT
from emulated import Emulated

EDITOR = ROOT / "tests/end_to_end/editor"
CLIENT = BUILD / "tests/dap_client"


def install_client():
    """Once for each version of the manifest, which is copied only when npm has succeeded."""
    manifest = (EDITOR / "package.json").read_text()
    installed = CLIENT / "installed.json"
    if installed.exists() and installed.read_text() == manifest:
        return
    CLIENT.mkdir(exist_ok=True)
    (CLIENT / "package.json").write_text(manifest)
    flags = ["--ignore-scripts", "--no-audit", "--no-fund", "--no-package-lock"]
    subprocess.run(["npm", "install", *flags], cwd=CLIENT, check=True)
    installed.write_text(manifest)


@unittest.skipUnless(shutil.which("node") and shutil.which("npm"), "Microsoft's test client needs node and npm")
class RealClient(Emulated):
    def record_as(self, name, *command):
        self.emulate(*command, status=None)
        (self.folder / "t.rwt").rename(self.folder / f"{name}.rwt")

    def make_traces(self):
        particles = self.folder / "particles"
        code = ["-g", "-G", "-cudart", "shared", "-gencode=arch=compute_90,code=compute_90"]
        self.command(NVCC, *code, EDITOR / "particles.cu", "-o", particles)
        self.record_as("particles", particles)
        self.record_as("overrun", particles, "overrun")
        self.record_as("long", "debuggee", "copies")
        self.record_as("race", GALLERY / "missing_barrier")
        (self.folder / "race.json").write_text(json.dumps(self.fuzz(trace="race.rwt", status=1)["findings"][0]))
        self.record_as("crowd", particles, "crowd")

    def test_the_sessions_of_client_js(self):
        install_client()
        self.make_traces()
        script = ["node", EDITOR / "client.js"]
        done = self.command(*script, status=None, REWARP=REWARP, NODE_PATH=CLIENT / "node_modules")
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        self.assertRegex(done.stdout, r"\bpass [1-9]")


def framed(message):
    text = message if isinstance(message, str) else json.dumps(message)
    return f"Content-Length: {len(text)}\r\n\r\n{text}"


def request(command, **arguments):
    return framed({"seq": 7, "type": "request", "command": command, "arguments": arguments})


class Messages(Emulated):
    def exchange(self, *frames, status=0):
        """Fails unless standard output holds frames and nothing else. It is read as text, which drops each CR."""
        self.done = self.rewarp("dap", stdin="".join(frames), status=status)
        messages, rest = [], self.done.stdout
        while rest:
            header = re.match(r"Content-Length: (\d+)\n\n", rest)
            self.assertTrue(header, rest[:200])
            end = header.end() + int(header[1])
            messages.append(json.loads(rest[header.end() : end]))
            rest = rest[end:]
        self.assertEqual([message["seq"] for message in messages], list(range(1, len(messages) + 1)))
        return messages

    def test_a_bad_request_names_its_cause_and_the_session_goes_on(self):
        self.emulate("debuggee", "loop")
        causes = {
            framed("{"): "not JSON",
            framed(""): "not JSON",
            framed("[" * 400_000 + "]" * 400_000): "must be a JSON object",
            framed({"seq": "1"}): '"seq" must be a whole number',
            framed({"seq": 1, "type": "event"}): '"type" must be "request"',
            framed({"seq": 1, "type": "request", "command": "launch", "arguments": 3}): '"arguments" must be an object',
            request("frob"): 'no request "frob"',
            request("attach"): 'no request "attach"',
            request("initialize", pathFormat="uri"): '"pathFormat" must be "path"',
            request("continue", threadId=1): "`launch` comes first",
            request("launch"): '"trace" is missing',
            request("launch", trace="absent.rwt"): "absent.rwt",
            request("launch", trace="--help"): "--help",
            request("launch", trace={"a": "b"}): '"trace" must be a string',
            request("launch", trace="t.rwt", engine="tpu"): "tpu",
            request("launch", trace="t.rwt", seed=-1): "--seed",
            request("launch", trace="t.rwt", cwd="absent"): 'cannot enter the "cwd" absent',
            request("launch", trace="t.rwt", stopOnEntry="yes"): '"stopOnEntry" must be true or false',
            request("launch", trace="t.rwt", seed=2, schedule=""): None,
            request("launch", trace="t.rwt"): "launched already",
            request("stackTrace", threadId=0): "no thread 0",
            request("next"): '"threadId" is missing',
            request("variables", variablesReference=9): "no variablesReference 9",
            request("readMemory", memoryReference="tile", count=1): "must be an address",
            request("setBreakpoints", source={"path": "a.cu"}, breakpoints=[3]): "a list of objects",
            request("setFunctionBreakpoints", breakpoints=[{"name": "a"}] * 1001): "at most 1000",
            request("setDataBreakpoints", breakpoints=[{"dataId": "0"}]): "no dataId",
            request("evaluate", expression="6 * 7"): None,
        }
        responses = [message for message in self.exchange(*causes) if message["type"] == "response"]
        for response, cause in zip(responses, causes.values(), strict=True):
            self.assertEqual(response["success"], cause is None, response)
            self.assertIn(cause or "", response.get("message", ""))
        self.assertEqual(responses[-1]["body"]["result"], "42")

    def test_a_bad_frame_ends_the_session_with_its_cause(self):
        causes = {
            "Content-Length: 1048577\r\n\r\n": "over the limit of 1 MiB",
            "Content-Length: -1\r\n\r\n": "must be a number",
            "Content-Type: json\r\n\r\n{}": "no Content-Length",
            '{"seq": 1}\n': "expected a header",
            "x" * 5000: "over 4096 bytes",
            "Content-Length: 9\r\n\r\n{}": "ends inside a message",
        }
        for frame, cause in causes.items():
            with self.subTest(cause):
                answer, complaint, end = self.exchange(request("initialize"), frame, status=3)
                self.assertTrue(answer["body"]["supportsStepBack"])
                self.assertIn(cause, complaint["body"]["output"])
                self.assertIn(cause, self.done.stderr)
                self.assertEqual(end["event"], "terminated")

    def test_a_header_may_be_written_by_hand(self):
        frame = request("threads").replace("\r", "").replace("Content-Length", "Other: 1\ncontent-length")
        self.assertEqual([message["success"] for message in self.exchange(frame, "\r\n", frame, "\n")], [True, True])

    def test_a_kernel_that_prints_breaks_no_frame(self):
        self.assertIn("thread", self.emulate("language_release", "printing").stdout)
        messages = self.exchange(request("launch", trace="t.rwt"), request("configurationDone"), request("scopes"))
        self.assertIn("end", [message["body"]["reason"] for message in messages if message.get("event") == "stopped"])

    def test_the_extension_for_vs_code_starts_the_adapter_and_knows_its_arguments(self):
        manifest = json.loads((ROOT / "tools/editors/vscode/package.json").read_text())
        (debugger,) = manifest["contributes"]["debuggers"]
        done = self.command(debugger["program"], *debugger["args"], stdin=request("initialize"), PATH=REWARP.parent)
        self.assertIn("supportsStepBack", done.stdout)
        for name in debugger["configurationAttributes"]["launch"]["properties"]:
            (refusal,) = self.exchange(request("launch", **{name: {"of": "no such type"}}))
            self.assertIn(f'"{name}" must be', refusal["message"])
