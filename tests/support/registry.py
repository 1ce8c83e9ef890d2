"""A Python index and an npm registry on loopback, and packages for them."""

import hashlib
import io
import json
import re
import tarfile
import zipfile
from base64 import b64encode
from urllib.parse import unquote

from tests.support.loopback import LoopbackServer


def wheel(name, version="1.0", requires=(), source=""):
    """Its module and its program both have its name. Returns the file's name and content."""
    folder, content = f"{name}-{version}.dist-info", io.BytesIO()
    needs = "".join(f"Requires-Dist: {each}\n" for each in requires)
    files = {
        f"{name}.py": source or f"def main():\n    print('{name} {version}')\n",
        f"{folder}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{needs}",
        f"{folder}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{folder}/entry_points.txt": f"[console_scripts]\n{name} = {name}:main\n",
    }
    files[f"{folder}/RECORD"] = "".join(f"{path},,\n" for path in [*files, f"{folder}/RECORD"])
    with zipfile.ZipFile(content, "w") as archive:
        for path, text in files.items():
            archive.writestr(zipfile.ZipInfo(path), text)
    return f"{name}-{version}-py3-none-any.whl", content.getvalue()


def tarball(name, version="1.0.0", **more):
    content = io.BytesIO()
    files = {"package.json": json.dumps({"name": name, "version": version, **more}), "index.js": f"exports.is='{name}'"}
    with tarfile.open(fileobj=content, mode="w:gz") as archive:
        for path, text in files.items():
            entry = tarfile.TarInfo(f"package/{path}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return content.getvalue()


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def integrity(content):
    return f"sha512-{b64encode(hashlib.sha512(content).digest()).decode()}"


class Registry(LoopbackServer):
    """The index is under /simple/, in HTML or JSON, and the registry under /npm/."""

    def __init__(self, port=0):
        self.files, self.projects, self.modules, self.redirects, self.requests = {}, {}, {}, {}, []
        self.speaks_json = False
        super().__init__(port)

    def add_python(self, file_name, content, url=None):
        self.files[f"/files/{file_name}"] = content
        entry = {"filename": file_name, "url": url or f"../../files/{file_name}", "hashes": {"sha256": sha256(content)}}
        self.projects.setdefault(re.sub(r"[_.]+", "-", file_name.split("-")[0]).lower(), []).append(entry)

    def add_npm(self, content):
        with tarfile.open(fileobj=io.BytesIO(content)) as archive:
            about = json.load(archive.extractfile("package/package.json"))
        self.files[path := f"/blobs/{sha256(content)}"] = content
        module = self.modules.setdefault(about["name"], {"name": about["name"], "versions": {}})
        module["versions"][about["version"]] = about | {
            "dist": {"tarball": self.url + path, "integrity": integrity(content)}
        }
        module["dist-tags"] = {"latest": about["version"]}

    def handle(self, handler, body):
        self.requests.append((handler.command, handler.path, dict(handler.headers), body))
        path = unquote(handler.path)
        if path in self.redirects:
            handler.answer(302, headers={"Location": self.redirects[path]})
        elif path in self.files:
            handler.answer(200, self.files[path], "application/octet-stream")
        elif module := self.modules.get(path.removeprefix("/npm/")):
            handler.answer(200, json.dumps(module).encode())
        elif not (files := self.projects.get(path.removeprefix("/simple/").rstrip("/"))):
            handler.answer(404)
        elif self.speaks_json:
            handler.answer(200, json.dumps({"files": files}).encode(), "application/vnd.pypi.simple.v1+json")
        else:
            links = (
                f'<a href="{each["url"]}#sha256={each["hashes"]["sha256"]}">{each["filename"]}</a>' for each in files
            )
            handler.answer(200, "".join(links).encode(), "text/html")
