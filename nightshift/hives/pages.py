from functools import partial

from django.contrib import messages
from django.db.models import OuterRef, Subquery
from django.db.models.functions import Left
from django.http import HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from foundation.forms import Form
from foundation.paging import PageQuery, page_of
from nightshift.hives.models import Hive, Post
from nightshift.hives.service import AddressedPost, delete_hive, get_hive, post_as
from tenants.access import Request, needs
from tenants.models import Role

POSTS_SHOWN = 50


def hives(request: Request) -> HttpResponse:
    form = Form(request)
    if form.submit(AddressedPost, partial(post_as, request.actor)):
        return redirect("hive", form.result.hive_id)
    newest = Post.objects.filter(hive=OuterRef("pk")).order_by("-pk")[:1]
    rows = Hive.objects.annotate(
        excerpt=Left(Subquery(newest.values("text")), 300), author=Subquery(newest.values("author"))
    )
    return form.render("hives/list.html", {"hives": rows.order_by("-last_post_at")})


def hive(request: Request, hive_id: str) -> HttpResponse:
    found, form = get_hive(hive_id), Form(request)
    if form.submit(AddressedPost, partial(post_as, request.actor), hive=found.name):
        return redirect(request.path)
    query = PageQuery(cursor=request.GET.get("before", "")[:30], limit=POSTS_SHOWN)
    posts, older = page_of(Post.objects.filter(hive=found), query)
    return form.render("hives/thread.html", {"hive": found, "posts": posts, "older": older, "before": query.cursor})


@needs(Role.OWNER)
@require_POST
def delete(request: Request, hive_id: str) -> HttpResponse:
    delete_hive(request.actor, hive_id)
    messages.success(request, "Deleted the hive.")
    return redirect("hives")
