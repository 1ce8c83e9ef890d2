import runpy
import sys

import pytest
from django.core.exceptions import ImproperlyConfigured

from autonomy_site import settings
from missions.workspace import bubblewrap, sandbox
from nightshift.health import instance


def test_windows_is_told_of_wsl(monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(ImproperlyConfigured, match="inside WSL 2"):
        patch.setattr(sys, "platform", "win32")
        runpy.run_path(settings.__file__)


@pytest.mark.parametrize(("in_container", "step"), [(True, "On the host, run `sudo sysctl"), (False, "bwrap-userns")])
def test_under_ubuntus_apparmor_the_doctor_gives_the_step_that_fits(in_container, step, tmp_path, monkeypatch):
    (tmp_path / "bwrap").write_text("#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2\nexit 1\n")
    (tmp_path / "bwrap").chmod(0o755)
    (tmp_path / "switch").write_text("1\n")
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.setattr(bubblewrap, "_APPARMOR_SWITCH", tmp_path / "switch")
    monkeypatch.setattr(bubblewrap, "_CONTAINER_MARKS", [tmp_path] if in_container else [])
    monkeypatch.setattr(sandbox, "backend", bubblewrap.Bubblewrap())
    assert step in instance.commands().in_full()["detail"]
