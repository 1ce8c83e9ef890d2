"""The product's settings, in a data folder of their own and with nothing from the developer's environment."""

import atexit
import os
import shutil
import socket
import tempfile

ON_POSTGRES = os.environ.get("TEST_DATABASE") == "postgres"

for name in list(os.environ):
    if name.startswith(("AUTONOMY_", "OPENAI_", "ANTHROPIC_", "OTEL_")) or name in (
        "DATABASE_URL",
        "REDIS_URL",
        "TENANT_BUDGET_USD",
    ):
        del os.environ[name]
os.environ.pop("DBUS_SESSION_BUS_ADDRESS", None)  # so that no test asks the desktop to stay awake
os.environ["AUTONOMY_DATA_DIR"] = tempfile.mkdtemp(prefix="autonomy-test-")
atexit.register(shutil.rmtree, os.environ["AUTONOMY_DATA_DIR"], ignore_errors=True)
# No test may reach a real registry, nor may a process that it starts. This port is ours, and refuses every connection.
_no_registry = socket.socket()
_no_registry.bind(("127.0.0.1", 0))
atexit.register(_no_registry.close)
os.environ["AUTONOMY_PYPI_URL"] = os.environ["AUTONOMY_NPM_URL"] = f"http://127.0.0.1:{_no_registry.getsockname()[1]}"
if ON_POSTGRES:
    os.environ["DATABASE_URL"] = "postgres://postgres@127.0.0.1/autonomy"  # conftest starts it, and sets the port

from autonomy_site.settings import *  # noqa: E402, F403
from autonomy_site.settings import ALLOWED_HOSTS, DATA_DIR, DATABASES  # noqa: E402

os.environ.pop("DATABASE_URL", None)
ALLOWED_HOSTS.append("testserver")
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
if ON_POSTGRES:
    DATABASES["default"]["OPTIONS"]["pool"]["max_size"] = 40
else:
    DATABASES["default"]["TEST"] = {"NAME": DATA_DIR / "autonomy.sqlite3"}
    DATABASES["default"]["OPTIONS"]["init_command"] = "PRAGMA journal_mode=WAL; PRAGMA synchronous=OFF"
