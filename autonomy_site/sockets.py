from channels.auth import AuthMiddlewareStack
from channels.routing import URLRouter
from django.urls import path, re_path

from journal.consumers import LiveConsumer, refuse

ROUTES = [path("live/", AuthMiddlewareStack(LiveConsumer.as_asgi()))]

router = URLRouter([*ROUTES, re_path("", refuse)])  # type: ignore[arg-type]
