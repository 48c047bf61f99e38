"""Runs `rewarp debug` on commands, and tells their answers apart."""

import ast
import re
import struct

BETWEEN = "-- next command --"


def script_of(commands):
    return "".join(f"echo {BETWEEN}\n{command}\n" for command in commands)


def answers_in(printed):
    """What came before the first command, and then each one's answer."""
    return [answer.strip() for answer in printed.split(BETWEEN)]


def value_of(answer):
    """Of a `print`: a number, or a list of them."""
    return ast.literal_eval(answer.splitlines()[-1].rpartition(" = ")[2].replace("{", "[").replace("}", "]"))


def thread_in(answer):
    """The block and thread that a stop shows."""
    return tuple(map(int, re.search(r"^\[block \((\d+),0,0\), thread \((\d+),0,0\)", answer, re.M).groups()))


def line_in(answer):
    """The line of the frame that a stop shows."""
    return int(re.search(r"^\[block .*\n.* at .*:(\d+)$", answer, re.M)[1])


def read_npy(path):
    data = path.read_bytes()
    assert data[:8] == b"\x93NUMPY\x01\x00"
    start = 10 + struct.unpack_from("<H", data, 8)[0]
    assert start % 64 == 0
    return ast.literal_eval(data[10:start].decode()), data[start:]


class Debugging:
    """For a `Case`."""

    def debug(self, *commands, flags=()):
        done = self.rewarp("debug", "t.rwt", *flags, stdin=script_of(commands))
        self.opening, *answers = answers_in(done.stdout)
        self.assertEqual(len(answers), len(commands))
        return answers

    def schedule_of_finding(self, *flags):
        self.finding = self.fuzz(*flags, status=1)["findings"][0]
        return ["--schedule", self.finding["schedule"]]
