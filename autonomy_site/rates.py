"""How often a tenant may ask for what is dear. Other requests are answered as fast as the server can."""

import re
from collections.abc import Callable

from django.http import HttpRequest, HttpResponse
from django.utils.deprecation import MiddlewareMixin

from autonomy_site.views import too_many
from foundation.errors import Throttled
from foundation.rates import Rate

DOWNLOADS = Rate("exports, zips and patches", a_minute=120)
TRIALS = Rate("ticks, previews and tests", a_minute=600)

# These match a method and a route as it is declared, of a page or of the API.
_DEAR = {
    re.compile(r"\w+ .*/(export|zip|patch)/?"): DOWNLOADS,
    re.compile(r"\w+ .*/(tick|preview|propose-actions|test)/?|POST settings/(model|health)/"): TRIALS,
}


class RateMiddleware(MiddlewareMixin):
    def process_view(self, request: HttpRequest, view: Callable[..., object], *_: object) -> HttpResponse | None:
        actor = getattr(request, "actor", None)
        if actor is None or request.resolver_match is None:
            return None
        asked = f"{request.method} {request.resolver_match.route}"
        try:
            for pattern, rate in _DEAR.items():
                if pattern.fullmatch(asked):
                    # By role too, so that a viewer can't use up what an owner needs.
                    rate.take(f"{actor.tenant.pk}:{actor.role}")
        except Throttled as error:
            return too_many(request, error)
        return None
