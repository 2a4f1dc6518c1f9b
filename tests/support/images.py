"""OCI layouts, read and written by Python alone, and a registry that can misbehave."""

import base64
import collections
import gzip
import io
import itertools
import json
import re
import tarfile
from urllib.parse import parse_qs, urlsplit

import pytest

from support.files import sha256
from support.installs import PYTHON
from support.site import Handler

OCI = "application/vnd.oci.image"
# A str is a link's target.
SYSTEM = {
    "lib": "usr/lib",
    "usr/lib/libc.so.6": b"\0GLIBC_2.17\0GLIBC_2.31\0GLIBC_PRIVATE\0",
    f"usr/bin/python{PYTHON}": b"",
    f"usr/lib/python{PYTHON}/ctypes/__init__.py": b"",
}


def add_blob(folder, content, media_type):
    if not isinstance(content, bytes):
        content = json.dumps(content).encode()
    (folder / "blobs/sha256").mkdir(parents=True, exist_ok=True)
    (folder / "blobs/sha256" / sha256(content)).write_bytes(content)
    return {"mediaType": media_type, "digest": f"sha256:{sha256(content)}", "size": len(content)}


def plain_tar(files):
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w") as archive:
        for path, content in files.items():
            entry = tarfile.TarInfo(f"./{path}")
            if isinstance(content, str):
                entry.type, entry.linkname, content = tarfile.SYMTYPE, content, b""
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return stream.getvalue()


def write_base(folder, *layers, architecture="amd64", **settings):
    """A layout with one image. Each layer maps paths to contents."""
    tars = [plain_tar(files) for files in layers or [SYSTEM]]
    config = {
        "os": "linux",
        "architecture": architecture,
        "config": settings,
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{sha256(tar)}" for tar in tars]},
        "history": [{"created_by": "a test"} for _ in tars],
    }
    manifest = {
        "schemaVersion": 2,
        "config": add_blob(folder, config, f"{OCI}.config.v1+json"),
        "layers": [
            add_blob(folder, gzip.compress(tar, mtime=0), f"{OCI}.layer.v1.tar+gzip")
            for tar in tars
        ],
    }
    entry = add_blob(folder, manifest, f"{OCI}.manifest.v1+json")
    entry["annotations"] = {"org.opencontainers.image.ref.name": "1"}
    (folder / "index.json").write_text(json.dumps({"schemaVersion": 2, "manifests": [entry]}))
    (folder / "oci-layout").write_text('{"imageLayoutVersion": "1.0.0"}')
    return folder


class Image:
    """The one image of a layout. Every digest is checked as it is read."""

    def __init__(self, folder):
        self.folder = folder
        (self.entry,) = json.loads((folder / "index.json").read_text())["manifests"]
        self.manifest = json.loads(self.blob(self.entry))
        self.config = json.loads(self.blob(self.manifest["config"]))
        self.env = dict(each.split("=", 1) for each in self.config["config"].get("Env", []))
        self.layers = [layer["digest"] for layer in self.manifest["layers"]]

    def blob(self, descriptor):
        content = (self.folder / "blobs" / descriptor["digest"].replace(":", "/")).read_bytes()
        assert descriptor["digest"] == f"sha256:{sha256(content)}"
        assert descriptor["size"] == len(content)
        return content

    def unpack(self, root):
        ids = self.config["rootfs"]["diff_ids"]
        for layer, diff_id in zip(self.manifest["layers"], ids, strict=True):
            plain = gzip.decompress(self.blob(layer))
            assert diff_id == f"sha256:{sha256(plain)}"
            with tarfile.open(fileobj=io.BytesIO(plain)) as archive:
                archive.extractall(root, filter="fully_trusted")
        return root


class Registry:
    """One repository. `login` is "basic" or "token"; `cuts` PATCHes break off half way.

    The first `lost_ends` requests to end the upload of each blob get no answer.
    """

    def __init__(self, site):
        self.site, self.host = site, site.url.removeprefix("http://")
        self.address = f"oci://{self.host}/lab/stack:1"
        self.blobs, self.manifests, self.uploads = {}, {}, {}
        self.numbers = itertools.count()
        self.login, self.token, self.uses_left = None, None, 0
        self.token_life, self.cuts, self.received = 1000, 0, 0
        self.lost_ends, self.ends = 0, collections.Counter()
        self.basic = base64.b64encode(b"ada:s3:cret").decode()
        site.hook = self.answer

    def is_allowed(self, handler):
        given = handler.headers.get("Authorization")
        if self.login == "token":
            self.uses_left -= 1
            return given == f"Bearer {self.token}" and self.uses_left >= 0
        return not self.login or given == f"Basic {self.basic}"

    def give_token(self, handler, query):
        if handler.headers.get("Authorization") != f"Basic {self.basic}":
            return handler.reply(401)
        assert query["service"] == ["a, b"] and query["scope"][0].startswith("repository:lab/")
        self.token, self.uses_left = f"t{len(self.site.requests)}", self.token_life
        return handler.reply(200, json.dumps({"token": self.token}).encode())

    def upload(self, handler, number, query, body):
        held = self.uploads[number]
        where = {"Location": f"/v2/lab/stack/blobs/uploads/{number}?state=x"}
        if handler.command == "PUT":
            self.ends[query["digest"][0]] += 1
            if self.ends[query["digest"][0]] <= self.lost_ends:
                handler.close_connection = True
                return None
            if query["digest"] != [f"sha256:{sha256(bytes(held))}"]:
                return handler.reply(400, b'{"errors": [{"code": "DIGEST_INVALID"}]}')
            self.blobs[query["digest"][0]] = bytes(held)
            return handler.reply(201)
        if handler.command == "PATCH":
            if handler.headers["Content-Range"] != f"{len(held)}-{len(held) + len(body) - 1}":
                return handler.reply(416)
            self.received += len(body)
            if self.cuts and len(body) > 100_000:
                self.cuts -= 1
                held += body[: len(body) // 2]
                handler.close_connection = True
                return None
            held += body
        where["Range"] = f"0-{max(len(held) - 1, 0)}"
        return handler.reply(204 if handler.command == "GET" else 202, headers=where)

    def answer(self, handler, path):
        body = handler.rfile.read(int(handler.headers.get("Content-Length", 0)))
        query, name = parse_qs(urlsplit(handler.path).query), path.rpartition("/")[2]
        if path == "/token":
            self.give_token(handler, query)
        elif not self.is_allowed(handler):
            bearer = f'Bearer realm="{self.site.url}/token",service="a, b"'
            asked = bearer if self.login == "token" else 'Basic realm="lab"'
            handler.reply(401, headers={"WWW-Authenticate": asked})
        elif path == "/v2/":
            handler.reply(200)
        elif path.endswith("/uploads/"):
            number = next(self.numbers)
            self.uploads[number] = bytearray()
            handler.reply(202, headers={"Location": f"{path}{number}"})
        elif re.search(r"/uploads/\d+$", path):
            self.upload(handler, int(name), query, body)
        elif handler.command == "PUT":
            self.manifests[name] = self.manifests[f"sha256:{sha256(body)}"] = body
            handler.reply(201)
        else:
            found = (self.manifests if "/manifests/" in path else self.blobs).get(name)
            handler.reply(404 if found is None else 200, found or b"")
        return True


@pytest.fixture
def registry(serve, monkeypatch):
    monkeypatch.setattr(Handler, "do_PATCH", Handler.do_GET, raising=False)
    return Registry(serve())
