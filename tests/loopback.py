"""An OpenAI-style server on loopback, for testing through the real client."""

import json
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Response:
    """`body` is JSON or bytes. With no status, the connection is dropped.

    For `stall` seconds, blank lines keep the connection alive before the body comes.
    """

    status: int | None
    body: object = None
    headers: dict = field(default_factory=dict)
    stall: float = 0.0


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        response = self.server.respond(self.path, body, self.headers)
        if response.status is None:
            self.close_connection = True
            return
        data = response.body
        data = data if isinstance(data, bytes) else json.dumps(data).encode()
        blanks = round(response.stall / 0.05)
        self.send_response(response.status)
        sent = {"Content-Type": "application/json", "Content-Length": blanks + len(data)}
        for name, value in (sent | response.headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        for _ in range(blanks):
            self.wfile.write(b"\n")
            time.sleep(0.05)
        self.wfile.write(data)

    def handle(self):
        with suppress(ConnectionError):  # Tests hang up and kill their clients.
            super().handle()

    def log_message(self, *args):
        pass


class Loopback(ThreadingHTTPServer):
    """Set `answer` to a function of the request's body.

    It returns text, an assistant message (which may also hold `finish_reason` and `usage`),
    `server.error(...)` or `server.response(...)`. The server notes `count`, the `most` requests
    that it held at once and, unless `keep` is false, their bodies (`requests`) and `headers`.
    """

    request_queue_size = 128
    response = Response

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.answer = lambda body: "Hello."
        self.keep, self.requests, self.headers = True, [], []
        self.count = self.most = self._open = 0
        self._turn = threading.Lock()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()

    @staticmethod
    def error(status, message="It failed.", headers=None, **fields):
        return Response(status, {"error": {"message": message, **fields}}, headers or {})

    def respond(self, path, body, headers):
        with self._turn:
            self.count += 1
            self._open += 1
            self.most = max(self.most, self._open)
            if self.keep:
                self.requests.append(body)
                self.headers.append({name.lower(): value for name, value in headers.items()})
        try:
            answer = self.answer(body) if path == "/v1/chat/completions" else self.error(404)
        finally:
            with self._turn:
                self._open -= 1
        if isinstance(answer, Response):
            return answer
        message = {"content": answer} if isinstance(answer, str) else dict(answer)
        finish = message.pop("finish_reason", "tool_calls" if message.get("tool_calls") else "stop")
        usage = message.pop("usage", {"prompt_tokens": 100, "completion_tokens": 10})
        choice = {"index": 0, "message": {"role": "assistant"} | message, "finish_reason": finish}
        return Response(200, {"model": body["model"], "choices": [choice], "usage": usage})
