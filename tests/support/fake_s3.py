"""A read-only S3 bucket on loopback that fails on demand, and logs its requests."""

import hashlib
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit
from xml.sax.saxutils import escape

from imagebatch import Storage

PAGE = 3


class FakeS3(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.objects = {}
        self.faults = {}  # by key: what to answer to its next GETs
        self.reads = []  # key, first byte, length
        threading.Thread(target=self.serve_forever, daemon=True).start()

    @property
    def storage(self):
        client = {"retries": {"total_max_attempts": 1}, "read_timeout": 2}
        options = {"endpoint_url": f"http://127.0.0.1:{self.server_port}", "key": "dummy", "secret": "dummy-secret"}
        return Storage({"s3": options | {"config_kwargs": client}})

    def handle_error(self, request, address):
        pass


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def answer(self, status, body, length=None, **headers):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": length or len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def refuse(self, status, code):
        self.answer(status, f"<Error><Code>{code}</Code><Message>{code}</Message></Error>".encode())

    def do_GET(self):
        url = urlsplit(self.path)
        key = unquote(url.path).removeprefix("/bucket").lstrip("/")
        if not key:
            return self.list_page({name: values[0] for name, values in parse_qs(url.query).items()})
        if key not in self.server.objects:
            return self.refuse(404, "NoSuchKey")
        whole = self.server.objects[key]
        faults = self.server.faults.get(key) if self.command == "GET" else None
        fault = faults.pop(0) if faults else None
        if isinstance(fault, tuple):
            return self.refuse(*fault)
        if fault == "hang":
            return time.sleep(3)
        first, _, last = self.headers.get("Range", "bytes=0-").removeprefix("bytes=").partition("-")
        body = whole[int(first) : int(last) + 1 if last else None]
        if self.command == "GET":
            self.server.reads.append((key, int(first), len(body)))
        sent = body[: len(body) // 2] if fault in ("cut", "short") else body
        return self.answer(200, sent, len(body) if fault == "cut" else None, ETag=self.etag(key))

    do_HEAD = do_GET

    def etag(self, key):
        return f'"{hashlib.md5(self.server.objects[key]).hexdigest()}"'

    def list_page(self, query):
        prefix, start, items = query.get("prefix", ""), int(query.get("continuation-token", 0)), {}
        for key in sorted(key for key in self.server.objects if key.startswith(prefix)):
            name, slash, _ = key.removeprefix(prefix).partition("/")
            details = (
                f"<Key>{escape(key)}</Key><Size>{len(self.server.objects[key])}</Size><ETag>{self.etag(key)}</ETag>"
            )
            folder = f"<CommonPrefixes><Prefix>{escape(prefix + name)}/</Prefix></CommonPrefixes>"
            items[name + slash] = folder if slash else f"<Contents>{details}</Contents>"
        page, more = list(items.values())[start : start + PAGE], start + PAGE < len(items)
        token = f"<IsTruncated>true</IsTruncated><NextContinuationToken>{start + PAGE}</NextContinuationToken>"
        body = f"<ListBucketResult><KeyCount>{len(page)}</KeyCount>{token * more}{''.join(page)}</ListBucketResult>"
        self.answer(200, body.encode())
