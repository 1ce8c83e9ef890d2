"""What a command is given beside its workspace: its environment, pip and uv, and the way to the package gateway."""

from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import uv

from missions.workspace.command import Surroundings
from missions.workspace.environment import HOME, OUR_PIP, VENV, Environment
from missions.workspace.files import SANDBOX_ROOT
from missions.workspace.packages.window import ADDRESS

if TYPE_CHECKING:
    from missions.workspace.packages.serving import Server

_OURS = "/run/autonomy"
_AUTHORITY = f"{_OURS}/authority.pem"
# It installs for whichever Python is first on the PATH, also one that has no pip.
_PIP = f"""#!/usr/bin/env python3
import runpy, sys
sys.path.append("{OUR_PIP}")
runpy.run_module("pip", run_name="__main__")
"""
# The workspace's own .venv comes first, unless it was made for a Python that the sandbox lacks.
_CHOOSE_VENV = f"""
if [ -x .venv/bin/python ]; then unset UV_PROJECT_ENVIRONMENT
elif [ -e .venv/pyvenv.cfg ]; then export VIRTUAL_ENV={VENV} PATH="${{PATH#{SANDBOX_ROOT}/.venv/bin:}}"; fi
"""
_ALWAYS = {
    "HOME": HOME,
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "PIP_ROOT_USER_ACTION": "ignore",
    "PIP_NO_CACHE_DIR": "1",  # the gateway has one
    "UV_PROJECT_ENVIRONMENT": VENV,
    "UV_PYTHON_DOWNLOADS": "never",
    "UV_COMPILE_BYTECODE": "1",  # commands write none, so each import of pandas would compile it anew
    "npm_config_prefix": f"{HOME}/.local",
    "npm_config_audit": "false",
    "npm_config_fund": "false",
    "npm_config_update_notifier": "false",
}
_OFFLINE = {"PIP_NO_INDEX": "1", "UV_OFFLINE": "1", "npm_config_offline": "true"}
# uv is told of no index, since it would write that into uv.lock. It finds the gateway under PyPI's own name.
_ONLINE = {
    "PIP_INDEX_URL": f"{ADDRESS}/simple/",
    "npm_config_registry": f"{ADDRESS}/npm/",
    "npm_config_replace_registry_host": "always",
    **dict.fromkeys(("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "npm_config_cafile"), _AUTHORITY),
    # The gateway has all of a file before it sends any.
    **dict.fromkeys(("PIP_TIMEOUT", "UV_HTTP_TIMEOUT"), "3600"),
    "PIP_RETRIES": "2",
    "UV_CONCURRENT_DOWNLOADS": "16",
    "npm_config_fetch_retry_mintimeout": "500",
    "npm_config_fetch_retry_maxtimeout": "2000",
}


@cache
def _our_programs() -> dict[str, Path]:
    pip = find_spec("pip")
    assert pip and pip.origin
    return {f"{OUR_PIP}/pip": Path(pip.origin).parent, f"{_OURS}/uv/uv": Path(uv.find_uv_bin())}


def surroundings_of(environment: Environment, root: Path, server: "Server | None") -> Surroundings:
    read_only = dict(_our_programs())
    last = [f"{_OURS}/uv"]
    if environment.is_a_schedules and environment.node_modules.exists() and not (root / "node_modules").exists():
        read_only["/node_modules"] = environment.node_modules
        last.append("/node_modules/.bin")
    files = {
        f"{_OURS}/bin/pip": _PIP,
        f"{_OURS}/bin/pip3": _PIP,
        f"{_OURS}/uv/uvx": '#!/bin/sh\nexec uv tool run "$@"\n',
    }
    return Surroundings(
        writable={HOME: environment.home, "/tmp": environment.tmp},
        read_only=read_only,
        files=files | ({_AUTHORITY: server.identity.authority} if server else {}),
        variables=_ALWAYS | (_ONLINE if server else _OFFLINE),
        first_on_path=[f"{VENV}/bin", f"{HOME}/.local/bin", f"{_OURS}/bin"],
        last_on_path=[f"{SANDBOX_ROOT}/node_modules/.bin", *last],
        prelude=_CHOOSE_VENV,
        hosts=server.hosts if server else (),
        take_connection=server.take if server else None,
    )
