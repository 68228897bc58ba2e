"""A server that answers with the very bytes that a test gives it."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.path = self.path
        self.server.body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.count += 1
        status, kind, text = self.server.answer
        self.send_response(status)
        self.send_header("content-type", kind)
        self.send_header("content-length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


class RawServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.count = 0
        self.at = {"api_base": f"http://127.0.0.1:{self.server_port}/v1"}
        self.deltas({"content": "Noted."})
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()

    def json(self, body, status=200):
        self.answer = (status, "application/json", json.dumps(body))

    def events(self, *events):
        self.answer = (200, "text/event-stream", "".join(f"data: {json.dumps(event)}\n\n" for event in events))

    def deltas(self, *deltas, finish="stop"):
        self.events(*map(chunk, deltas), chunk({}, finish))

    def message(self, message, finish="stop"):
        choice = {"index": 0, "message": {"role": "assistant"} | message, "finish_reason": finish}
        usage = {"prompt_tokens": 9, "completion_tokens": 2, "total_tokens": 11}
        self.json(chunk({}) | {"object": "chat.completion", "choices": [choice], "usage": usage})


def chunk(delta, finish=None):
    choice = {"index": 0, "delta": delta, "finish_reason": finish}
    return {"id": "c", "object": "chat.completion.chunk", "created": 1, "model": "test", "choices": [choice]}
