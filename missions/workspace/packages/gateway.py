"""The package gateway of one command. It serves a package's listing and the files that a listing names, and no more.

It is no proxy: a request only picks a package, and the gateway asks its own upstream for that.
"""

import io
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import IO
from urllib.parse import unquote, urlsplit

from django.conf import settings

from missions.workspace.command import MAX_WRITTEN_FILE_BYTES
from missions.workspace.packages import cache, npm, pypi
from missions.workspace.packages.listing import File, Listing, Package, Refusal, Registry
from missions.workspace.packages.mirrors import upstream_of
from missions.workspace.packages.upstream import Upstream
from tenants import outbound

MAX_LISTING_BYTES = 128 * 2**20
MAX_MISSES = 100  # a name is all that leaves, so a command gets only so many that are no package's
_FILES_REMEMBERED = 200_000
_TRIM_EVERY_BYTES = 256 * 2**20
_NPM_HOSTS = (npm.HOST, "registry.yarnpkg.com")
_LOCAL_HOSTS = ("127.0.0.1", "localhost")
_NOT_A_PACKAGE = "The sandbox has no network. It can only install packages from PyPI and npm."

_reading_a_listing = threading.Semaphore(2)  # a large one takes ten times its size in memory


class Gateway:
    def __init__(self, hosts: tuple[str, ...], before_first_answer: Callable[[], None]) -> None:
        self.downloaded: set[Package] = set()
        self._hosts = (*hosts, *_LOCAL_HOSTS)
        self._before_first_answer: Callable[[], None] | None = before_first_answer
        self._closed = threading.Event()
        self._lock = threading.Lock()
        self._upstreams: dict[Registry, Upstream] = {}
        self._files: dict[tuple[Registry, str], dict[str, File]] = {}
        self._misses = self._fetched = self._trimmed_at = self._remembered = 0
        self._listings_under_way = threading.Semaphore(16)

    def answer(self, host: str, target: str, accept: str) -> tuple[IO[bytes], str]:
        """The body and its type, or a Refusal."""
        if host not in self._hosts or not target.startswith("/"):
            raise Refusal(403, _NOT_A_PACKAGE)
        answer = self._route(host, unquote(target.partition("?")[0]), accept)
        with self._lock:
            if self._before_first_answer:
                self._before_first_answer()
                self._before_first_answer = None
        return answer

    def close(self) -> None:
        self._closed.set()
        for upstream in list(self._upstreams.values()):
            upstream.close()
        if self._fetched > self._trimmed_at:
            cache.trim()

    def _route(self, host: str, path: str, accept: str) -> tuple[IO[bytes], str]:
        if tarball := npm.TARBALL.search(path):
            return self._file("npm", [tarball["name"]], tarball["file"])
        if host in _NPM_HOSTS or path.startswith("/npm/"):
            if not npm.NAME.fullmatch(name := path[1:] if host in _NPM_HOSTS else path.removeprefix("/npm/")):
                raise Refusal(403, _NOT_A_PACKAGE)
            listing = self._listing("npm", name, is_other_form=npm.BRIEF not in accept)
            return io.BytesIO(listing.body), listing.content_type
        if pypi.FILE_NAME.fullmatch(file_name := path.rpartition("/")[2]):
            return self._file("pypi", pypi.owners_of(file_name), file_name)
        index = urlsplit(self._upstream("pypi").url)
        mirror = index.netloc if host == index.netloc != "pypi.org" else ""
        project = re.fullmatch(rf"{re.escape(index.path) if mirror else '/simple/'}({pypi.NAME.pattern})/?", path)
        if not project:
            raise Refusal(403, _NOT_A_PACKAGE)
        listing = self._listing("pypi", pypi.normal(project[1]), is_other_form=pypi.JSON not in accept, mirror=mirror)
        return io.BytesIO(listing.body), listing.content_type

    def _upstream(self, registry: Registry) -> Upstream:
        with self._lock:
            if registry not in self._upstreams:
                self._upstreams[registry] = Upstream(upstream_of(registry), self._closed.is_set)
            return self._upstreams[registry]

    def _listing(self, registry: Registry, name: str, *, is_other_form: bool = False, mirror: str = "") -> Listing:
        """The other form is HTML for Python, and the full listing for npm."""
        with self._listings_under_way:
            body, content_type, url = self._fetch_listing(registry, name, is_other_form)
            try:
                with _reading_a_listing:
                    if registry == "npm":
                        listing = npm.rewritten(name, body, content_type, url)
                    else:
                        listing = pypi.rewritten(
                            name, body, content_type, url, as_json=not is_other_form, kept_host=mirror
                        )
            except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
                raise Refusal(502, f"The registry's listing of {name} can't be read.") from None
        with self._lock:
            if self._remembered > _FILES_REMEMBERED:
                self._files, self._remembered = {}, 0
            self._files[registry, name] = listing.files
            self._remembered += len(listing.files)
        return listing

    def _fetch_listing(self, registry: Registry, name: str, in_full: bool) -> tuple[bytes, str, str]:
        if self._misses >= MAX_MISSES:
            raise Refusal(403, f"This command has asked for {MAX_MISSES} packages that the registry did not give.")
        upstream = self._upstream(registry)
        path = f"{name}/" if registry == "pypi" else name.replace("/", "%2f")
        accept = pypi.ACCEPT if registry == "pypi" else npm.accept(brief=not in_full)
        try:
            with upstream.get(upstream.url + path, {"Accept": accept}) as response:
                body, has_more = outbound.read_at_most(response, MAX_LISTING_BYTES)
        except Refusal:
            with self._lock:
                self._misses += 1
            raise
        if has_more:
            raise Refusal(502, f"The listing of {name} is larger than {MAX_LISTING_BYTES >> 20} MB.")
        return body, response.headers.get("Content-Type", ""), str(response.url)

    def _file(self, registry: Registry, owners: list[str], file_name: str) -> tuple[IO[bytes], str]:
        name, file = self._listed(registry, owners, file_name)
        if not (content := cache.find(file)):
            with self._upstream(registry).get(file.url, {"Accept-Encoding": "identity"}) as response:
                content = cache.store(file, self._counted(response.iter_raw(2**18), file_name))
        if file.version:
            self.downloaded.add(Package(registry, name, file.version))
        return content, "application/octet-stream"

    def _listed(self, registry: Registry, owners: list[str], file_name: str) -> tuple[str, File]:
        """With a lock file, a program asks for a file and never for its listing."""
        for name in sorted(owners, key=lambda each: (registry, each) not in self._files):
            try:
                files = self._files.get((registry, name)) or self._listing(registry, name).files
            except Refusal as refusal:
                if refusal.status != 404:
                    raise
                continue
            if file_name in files:
                return name, files[file_name]
        raise Refusal(404, "The registry lists no such file.")

    def _counted(self, chunks: Iterator[bytes], file_name: str) -> Iterator[bytes]:
        size = 0
        for chunk in chunks:
            size += len(chunk)
            with self._lock:
                self._fetched += len(chunk)
                if is_time_to_trim := self._fetched > self._trimmed_at + _TRIM_EVERY_BYTES:
                    self._trimmed_at = self._fetched
            if size > MAX_WRITTEN_FILE_BYTES:
                raise Refusal(403, f"{file_name} is larger than the limit of {MAX_WRITTEN_FILE_BYTES >> 20:,} MB.")
            if self._fetched > settings.WORKSPACE_MB << 20:
                raise Refusal(
                    403, f"One command may download {settings.WORKSPACE_MB:,} MB, as much as a workspace holds."
                )
            if is_time_to_trim:
                with suppress(OSError):
                    cache.trim()
            yield chunk
