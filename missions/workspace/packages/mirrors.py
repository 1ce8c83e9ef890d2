"""The gateway's upstreams: the administrator's, else the host's own mirrors, else the public registries."""

import configparser
import netrc
import os
import re
import subprocess
from contextlib import suppress
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

from django.conf import settings

from missions.workspace.packages.listing import Registry

PUBLIC: dict[Registry, str] = {"pypi": "https://pypi.org/simple/", "npm": "https://registry.npmjs.org/"}


def upstream_of(registry: Registry) -> str:
    """It ends in a slash, and may hold the administrator's credential."""
    chosen: str = settings.PYPI_URL if registry == "pypi" else settings.NPM_URL
    return (chosen or hosts_mirror(registry) or PUBLIC[registry]).rstrip("/") + "/"


@cache
def hosts_mirror(registry: Registry) -> str:
    """Never one that needs a credential: that was given to the host's user, and not to every tenant."""
    url = _pips_index() if registry == "pypi" else _npms_registry()
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.username is None:
            return "" if _has_login(parts.hostname) else url
    return ""


def _pips_index() -> str:
    """From pip's files, in pip's order. Asking pip itself would add half a second to a process's first command."""
    shared = [Path(folder, "pip/pip.conf") for folder in (os.getenv("XDG_CONFIG_DIRS") or "/etc/xdg").split(":")]
    own = [Path.home() / ".pip/pip.conf", Path(os.getenv("XDG_CONFIG_HOME") or Path.home() / ".config", "pip/pip.conf")]
    named = os.getenv("PIP_CONFIG_FILE")
    parser = configparser.RawConfigParser()
    with suppress(configparser.Error, UnicodeError):
        parser.read([*shared, Path("/etc/pip.conf"), *([Path(named)] if named else own)] if named != os.devnull else [])
    found = (parser.get(part, key, fallback="") for part in ("install", "global") for key in ("index-url", "index_url"))
    return os.getenv("PIP_INDEX_URL") or next(filter(None, found), "")


def _npms_registry() -> str:
    """npm lists a credential under its registry's host."""
    try:
        listed = subprocess.check_output(["npm", "config", "list"], cwd="/", text=True, timeout=30)
    except (OSError, subprocess.SubprocessError):
        return ""
    found = re.search(r'(?m)^registry = "(.*)"', listed)
    return found[1] if found and f"\n//{found[1].partition('//')[2].partition('/')[0]}/" not in listed else ""


def _has_login(host: str) -> bool:
    try:
        return host in netrc.netrc().hosts
    except (OSError, netrc.NetrcParseError):
        return False
