"""Django's settings, all taken from the environment. docs/configuration.md lists the variables."""

import sys
from datetime import timedelta
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import unquote, urlsplit

import environ
import platformdirs
from django.core.exceptions import ImproperlyConfigured
from django.http.request import split_domain_port
from pydantic import Field, HttpUrl, TypeAdapter, ValidationError

from autonomy_site.keys import stored_key
from foundation.money import from_usd
from foundation.values import Choice, Key, Origin, SmtpUrl, Typed, Url, Usd

if sys.platform == "win32":  # before the apps are imported, which need fcntl and resource
    raise ImproperlyConfigured("Autonomy does not run on Windows itself. Install it inside WSL 2: see `wsl --install`.")

env = environ.Env()
Count = Annotated[int, Field(ge=1), Typed]


def text(name: str, kind: Any = str) -> Any:
    """A variable checked against a type, or None if it is unset or empty."""
    value = environ.Env.ENVIRON.get(name, "").strip()
    try:
        return TypeAdapter(kind).validate_python(value) if value else None
    except ValidationError as error:
        raise ImproperlyConfigured(f"{name}: {error.errors()[0]['msg'].removeprefix('Value error, ')}") from None


DATA_DIR = Path(text("AUTONOMY_DATA_DIR") or platformdirs.user_data_dir("autonomy")).expanduser().resolve()
DATA_DIR.mkdir(mode=0o700, parents=True, exist_ok=True)
SNAPSHOT_DIR = Path(text("AUTONOMY_SNAPSHOT_DIR") or DATA_DIR / "snapshots").expanduser().resolve()
TOOLCHAINS = [Path(folder.strip()).expanduser() for folder in env.list("AUTONOMY_TOOLCHAINS", default=[])]

SECRET_KEY = text("AUTONOMY_SECRET_KEY") or stored_key(DATA_DIR / "secret_key", 48)
ENCRYPTION_KEY = text("AUTONOMY_ENCRYPTION_KEY") or stored_key(DATA_DIR / "encryption_key", 32)

OPENAI_API_KEY: str = text("OPENAI_API_KEY", Key) or ""
OPENAI_BASE_URL: str = text("OPENAI_BASE_URL", Url) or ""
ANTHROPIC_API_KEY: str = text("ANTHROPIC_API_KEY", Key) or ""
PROTOCOL = text("AUTONOMY_PROTOCOL", Annotated[Literal["auto", "chat", "responses", "messages"], Choice]) or "auto"
EFFORT = text("AUTONOMY_EFFORT", Annotated[Literal["none", "low", "medium", "high"], Choice])
MODEL: str = text("AUTONOMY_MODEL") or ""
INPUT_USD_PER_MTOK: Decimal | None = text("AUTONOMY_INPUT_USD_PER_MTOK", Usd)
OUTPUT_USD_PER_MTOK: Decimal | None = text("AUTONOMY_OUTPUT_USD_PER_MTOK", Usd)
CACHE_READ_USD_PER_MTOK: Decimal | None = text("AUTONOMY_CACHE_READ_USD_PER_MTOK", Usd)
CACHE_WRITE_USD_PER_MTOK: Decimal | None = text("AUTONOMY_CACHE_WRITE_USD_PER_MTOK", Usd)
_budget = text("TENANT_BUDGET_USD", Usd)
TENANT_BUDGET = from_usd(20 if _budget is None else _budget)
PRIVATE_HOSTS: list[str] = env.list("AUTONOMY_PRIVATE_HOSTS", default=[])
LEASE_SEC: float = text("AUTONOMY_LEASE_SEC", Annotated[float, Field(gt=0, le=86_400), Typed]) or 30
THREADS: int = text("AUTONOMY_THREADS", Count) or 256
COMMANDS: int | None = text("AUTONOMY_COMMANDS", Count)
WORKSPACE_MB: int = text("AUTONOMY_WORKSPACE_MB", Count) or 10_240
PACKAGES: bool = text("AUTONOMY_PACKAGES", bool) is not False
PYPI_URL = str(text("AUTONOMY_PYPI_URL", HttpUrl) or "")
NPM_URL = str(text("AUTONOMY_NPM_URL", HttpUrl) or "")
PACKAGE_CACHE_MB: int = text("AUTONOMY_PACKAGE_CACHE_MB", Count) or 5120
KEEP_OUTPUT_DAYS: int | None = text("AUTONOMY_KEEP_OUTPUT_DAYS", Annotated[int, Field(ge=1, le=36_500)])
KEEP_AWAKE: bool = text("AUTONOMY_KEEP_AWAKE", bool) is not False
REDIS_URL: str = text("REDIS_URL") or ""

SMTP_URL: str = text("AUTONOMY_SMTP_URL", SmtpUrl) or ""
MAIL_FROM: str = text("AUTONOMY_MAIL_FROM") or ""

PUBLIC_URL: str = text("AUTONOMY_PUBLIC_URL", Origin) or ""
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]"]
if PUBLIC_URL:
    ALLOWED_HOSTS.append(split_domain_port(urlsplit(PUBLIC_URL).netloc)[0])
    CSRF_TRUSTED_ORIGINS = [PUBLIC_URL]
if PUBLIC_URL.startswith("https:"):
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = SECURE_HSTS_INCLUDE_SUBDOMAINS = True
    SECURE_SSL_HOST = urlsplit(PUBLIC_URL).netloc
    SECURE_HSTS_SECONDS = 7 * 86_400
    # The browsers' preload list binds a whole domain for years. Only its owner can ask for that.
    SILENCED_SYSTEM_CHECKS = ["security.W021"]
else:
    SECURE_CROSS_ORIGIN_OPENER_POLICY = None  # over HTTP, a browser on another machine logs it as an error

EMBEDDED_DATABASE: dict[str, Any] = {
    "ENGINE": "django.db.backends.sqlite3",
    "NAME": DATA_DIR / "autonomy.sqlite3",
    "CONN_MAX_AGE": None,
    "OPTIONS": {
        "transaction_mode": "IMMEDIATE",
        "timeout": 60,
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL",
    },
}
DATABASES: dict[str, dict[str, Any]]
if text("DATABASE_URL"):
    DATABASES = {"default": env.db_url("DATABASE_URL")}
    if "postgresql" not in DATABASES["default"]["ENGINE"]:
        raise ImproperlyConfigured("DATABASE_URL must be a postgres:// address. Leave it unset for SQLite.")
    DATABASES["default"]["ENGINE"] = "autonomy_site.postgresql"
    DATABASES["default"]["OPTIONS"] = {
        "pool": {"min_size": 1, "max_size": text("AUTONOMY_DATABASE_POOL", Count) or 10, "reconnect_timeout": 15},
        "connect_timeout": 10,
        # A frozen worker must not keep its row locks for longer than its lease.
        # Compiling a query with JIT takes far longer than any here takes to run.
        "options": f"-c idle_in_transaction_session_timeout={int(max(LEASE_SEC, 5) * 1000)} -c jit=off",
        **DATABASES["default"].get("OPTIONS", {}),
    }
else:
    DATABASES = {"default": EMBEDDED_DATABASE}

_keys = (OPENAI_API_KEY, ANTHROPIC_API_KEY, SECRET_KEY, ENCRYPTION_KEY)
INSTANCE_SECRETS = tuple(filter(None, (*_keys, text("DATABASE_URL"), urlsplit(REDIS_URL).password and REDIS_URL)))
INSTANCE_SECRETS += tuple(unquote(word) for url in (SMTP_URL, PYPI_URL, NPM_URL) if (word := urlsplit(url).password))

CHANNEL_LAYERS = {
    "default": {"BACKEND": "channels_redis.pubsub.RedisPubSubChannelLayer", "CONFIG": {"hosts": [REDIS_URL]}}
    if REDIS_URL
    else {"BACKEND": "channels.layers.InMemoryChannelLayer"}
}

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "axes",
    "ninja",
    "tenants",
    "journal",
    "missions",
    "nightshift",
    "autonomy_site",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "autonomy_site.headers.strict_headers",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "tenants.access.AccessMiddleware",
    "autonomy_site.rates.RateMiddleware",
    "axes.middleware.AxesMiddleware",
    "nightshift.sample.pages.only_the_script",
]
ROOT_URLCONF = "autonomy_site.urls"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
TIME_ZONE = "UTC"
USE_I18N = False

# A wheel carries these folders inside the package; a checkout has them beside it.
_package = Path(__file__).resolve().parent
ASSETS = _package if (_package / "templates").is_dir() else _package.parent
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [ASSETS / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.messages.context_processors.messages",
                "missions.pages.pulse.context",
            ],
            "builtins": [
                "foundation.components",
                "foundation.filters",
                "tenants.pages.tags",
                "missions.pages.handover",
                "missions.pages.looks",
                "missions.pages.reading.tags",
            ],
        },
    }
]
STATIC_URL = "/static/"
STATICFILES_DIRS = [ASSETS / "static"]
WHITENOISE_USE_FINDERS = True

LOGIN_URL = "sign-in"
CSRF_FAILURE_VIEW = "autonomy_site.views.csrf_failure"
LOGIN_REDIRECT_URL = "today"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("MinimumLength", "CommonPassword", "NumericPassword", "UserAttributeSimilarity")
]
PASSWORD_RESET_TIMEOUT = 86_400
AUTHENTICATION_BACKENDS = ["axes.backends.AxesStandaloneBackend", "django.contrib.auth.backends.ModelBackend"]
AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=5)
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_USERNAME_CALLABLE = "tenants.passwords.counted_name"
AXES_CLIENT_IP_CALLABLE = "tenants.passwords.counted_address"
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_RESET_ON_SUCCESS = AXES_DISABLE_ACCESS_LOG = True
AXES_SENSITIVE_PARAMETERS = ["username", "ip_address", "current_password", "next"]
AXES_LOCKOUT_CALLABLE = "tenants.passwords.as_the_form_said"
CACHES = {"default": {"BACKEND": "django.core.cache.backends.locmem.LocMemCache", "OPTIONS": {"MAX_ENTRIES": 10_000}}}
MESSAGE_STORAGE = "django.contrib.messages.storage.cookie.CookieStorage"
DATA_UPLOAD_MAX_MEMORY_SIZE = 5 * 2**20

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"masked": {"()": "tenants.logs.MaskingFormatter", "fmt": "%(asctime)s %(levelname)s %(message)s"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "masked"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "django": {"handlers": [], "level": "WARNING"},
        "django.request": {"level": "ERROR"},
        # A request that is too large, or for another host, is told so. It is no fault, and needs no traceback.
        "django.security": {"level": "CRITICAL"},
        "django.security.csrf": {"level": "WARNING"},
    },
}
