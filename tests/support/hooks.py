"""A real webhook on loopback."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        hook, body = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        hook.requests.append((self.path, self.headers["Authorization"]))
        answer = hook.answer(self.path, json.loads(body))
        if isinstance(answer, bytes):
            self.wfile.write(answer)
            return
        status, location = answer if isinstance(answer, tuple) else (answer, "")
        if status == 200:
            hook.events.append(json.loads(body))
        self.send_response(status)
        self.send_header("Location", location)
        self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def webhook():
    """Its `answer(path, event)` gives a status, a status and a location, or raw bytes."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as hook:
        hook.host, hook.requests, hook.events = f"127.0.0.1:{hook.server_port}", [], []
        hook.answer = lambda path, event: 200
        threading.Thread(target=hook.serve_forever, args=[0.005], daemon=True).start()
        try:
            yield hook
        finally:
            hook.shutdown()
