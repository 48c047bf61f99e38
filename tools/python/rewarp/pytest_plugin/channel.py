"""Lines of JSON between the runner and a worker."""

import contextlib
import json
import os
import socket

from rewarp.results import Json

CHANNEL_VARIABLE = "REWARP_PYTEST_CHANNEL"


class Channel:
    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._lines = connection.makefile("rb")

    @staticmethod
    def inherited() -> "Channel | None":
        """A worker's end. The processes that its tests start know nothing of it."""
        descriptor = os.environ.pop(CHANNEL_VARIABLE, None)
        if descriptor is None:
            return None
        connection = socket.socket(fileno=int(descriptor))
        connection.set_inheritable(False)
        return Channel(connection)

    def send(self, **message: object) -> None:
        # If the other side has gone, receiving says so.
        with contextlib.suppress(ConnectionError):
            self._connection.sendall(json.dumps(message, default=str).encode() + b"\n")

    def receive(self) -> Json | None:
        """None once the other side has gone."""
        try:
            line = self._lines.readline()
        except ConnectionError:
            return None
        return json.loads(line) if line.endswith(b"\n") else None

    def close(self) -> None:
        self._lines.close()
        self._connection.close()
