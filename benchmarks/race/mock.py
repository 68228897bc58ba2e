"""A mock of OpenAI's API that answers as fast as it is read."""

import json
import random
import re
import sys
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from benchmarks.race.peers import WINDOW
from benchmarks.race.texts import (
    AGAIN_KEY,
    AGAIN_START,
    LONG_END,
    LONG_KEY,
    SHORT_END,
    SHORT_KEY,
    SHORT_START,
    WARM_END,
    WARM_KEY,
    markdown,
)


def completion(kind: str, choice: dict[str, object], **more: object) -> str:
    head = {"id": "chatcmpl-mock", "object": kind, "created": 1, "model": "mock"}
    return json.dumps(head | {"choices": [{"index": 0, "finish_reason": None} | choice]} | more)


def usage(text: str) -> dict[str, int]:
    return {"prompt_tokens": 10, "completion_tokens": len(text) // 4, "total_tokens": 10 + len(text) // 4}


def events(text: str) -> bytes:
    """A whole streamed reply, encoded ahead of time: one word an event, one event an HTTP chunk."""
    kind = "chat.completion.chunk"
    data = [completion(kind, {"delta": {"role": "assistant", "content": ""}})]
    data += [completion(kind, {"delta": {"content": word}}) for word in re.findall(r"\s*\S+", text)]
    data += [completion(kind, {"delta": {}, "finish_reason": "stop"}, usage=usage(text)), "[DONE]"]
    lines = (f"data: {item}\n\n".encode() for item in data)
    return b"".join(b"%x\r\n%b\r\n" % (len(line), line) for line in lines) + b"0\r\n\r\n"


class Mock(ThreadingHTTPServer):
    """The API, and also the contestants' HTTPS proxy, which refuses and reports everything."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.origin = f"http://127.0.0.1:{self.server_port}"
        self.replies = {
            LONG_KEY: events(f"{markdown(random.Random(1), 20_000)}\n\n{LONG_END} is the end."),
            SHORT_KEY: events(f"{SHORT_START} starts a short reply and {SHORT_END} ends it."),
            AGAIN_KEY: events(f"{AGAIN_START} starts another short reply."),
            WARM_KEY: events(f"{markdown(random.Random(3), 150)}\n\n{WARM_END} is the end."),
            "": events("Fine."),
        }
        threading.Thread(target=self.serve_forever, daemon=True).start()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Mock

    def handle(self) -> None:
        with suppress(ConnectionError):  # contestants are ended mid-reply
            super().handle()

    def log_message(self, format: str, *args: object) -> None:
        pass

    def answer(self, body: bytes, stream: bool = False) -> None:
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream" if stream else "application/json")
        self.send_header(*(("Transfer-Encoding", "chunked") if stream else ("Content-Length", str(len(body)))))
        self.end_headers()
        self.wfile.write(body)

    def do_CONNECT(self) -> None:
        print(f"  refused a connection to {self.path}", file=sys.stderr)
        self.send_error(403)

    def do_GET(self) -> None:
        if not self.path.endswith("/models"):
            self.send_error(404)
            return
        model = {"id": "mock", "object": "model", "context_length": WINDOW}
        self.answer(json.dumps({"object": "list", "data": [model]}).encode())

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if not self.path.endswith("/chat/completions"):
            self.send_error(404)
            return
        request = json.loads(body)
        if request.get("stream"):
            asked = str([message["content"] for message in request["messages"] if message["role"] == "user"])
            self.answer(next(reply for key, reply in self.server.replies.items() if key in asked), stream=True)
        else:  # a title or a summary
            choice: dict[str, object] = {"message": {"role": "assistant", "content": "Fine."}, "finish_reason": "stop"}
            self.answer(completion("chat.completion", choice, usage=usage("Fine.")).encode())
