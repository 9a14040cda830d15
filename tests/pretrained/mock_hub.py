"""A hub on loopback that answers as huggingface.co does, with a second host for large files."""

import hashlib
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote


class Host(ThreadingHTTPServer):
    """`answer` gives a path's status, headers and body."""

    def __init__(self, answer):
        super().__init__(("127.0.0.1", 0), Handler)
        self.answer = answer
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []  # (method, path, Authorization)
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """Clients hang up on what they refuse."""


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.command, self.path, self.headers["Authorization"]))
        status, headers, body = self.server.answer(self.path, self.headers["Authorization"])
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


class MockHub:
    NAME = "acme/tiny"

    def __init__(self):
        self.commits = {}
        self.refs = {}
        self.blobs = {}  # the content for each hash, which a test may damage
        self.token = None
        self.status = None  # of every reply, if it is set
        self.cut_replies = 0  # so many downloads of large files end early
        self.delay = 0
        self.hub = Host(self._resolve)
        self.storage = Host(self._large_file)

    def publish(self, files, ref="main"):
        commit = hashlib.sha1(repr((len(self.commits), files)).encode()).hexdigest()
        self.commits[commit] = {}
        for name, content in files.items():
            if name.endswith(".json"):
                tag = hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()
            else:
                tag = hashlib.sha256(content).hexdigest()
            self.commits[commit][name] = tag
            self.blobs[tag] = content
        self.refs[ref] = commit
        return commit

    def downloads(self):
        """The paths that gave a file's content."""
        requests = self.hub.requests + self.storage.requests
        return [path for method, path, _ in requests if method == "GET" and "/resolve/" not in path]

    def stop(self):
        self.hub.stop()
        self.storage.stop()

    def _resolve(self, path, authorization):
        if self.status:
            return self.status, {}, b""
        if self.token and authorization != f"Bearer {self.token}":
            return 401, {"X-Error-Code": "GatedRepo"}, b""
        if path.startswith("/small/"):
            return 200, {}, self.blobs[path.removeprefix("/small/")]
        model, _, rest = path[1:].partition("/resolve/")
        if model == "tiny":  # its name before it had an owner
            return 307, {"Location": f"/{self.NAME}/resolve/{rest}"}, b"moved"
        if model != self.NAME:
            return 401, {"X-Error-Code": "RepoNotFound"}, b""
        revision, name = map(unquote, rest.split("/", 1))
        commit = self.refs.get(revision, revision)
        if commit not in self.commits:
            return 404, {"X-Error-Code": "RevisionNotFound"}, b""
        headers = {"X-Repo-Commit": commit}
        if name not in self.commits[commit]:
            return 404, headers | {"X-Error-Code": "EntryNotFound"}, b""
        tag = self.commits[commit][name]
        headers |= {"X-Linked-ETag": f'"{tag}"', "ETag": '"of the redirect"'}
        if name.endswith(".json"):
            return 307, headers | {"Location": f"/small/{tag}"}, b"moved"
        headers |= {"X-Linked-Size": len(self.blobs[tag]), "Location": f"{self.storage.url}/{tag}"}
        return 302, headers, b"moved"

    def _large_file(self, path, _):
        time.sleep(self.delay)
        content = self.blobs[path[1:]]
        if self.cut_replies == 0:
            return 200, {}, content
        self.cut_replies -= 1
        return 200, {"Content-Length": len(content)}, content[:10]
