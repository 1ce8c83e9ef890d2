import re

from django.contrib.auth.models import User
from django.test import Client

from journal.models import Event
from tenants.models import Member
from tenants.scoping import across_tenants, in_tenant

PASSWORD = "correct horse battery"


def shown_once(response):
    assert response.status_code == 302
    return re.search(r'id="once" value="([^"]+)"', response.client.get(response.url).text)[1]


def invite(owner, role="operator", **more):
    return shown_once(owner.post("/settings/members/", {"role": role, **more}))


def join(link, name):
    client = Client()
    assert client.post(link, {"username": name, "password": PASSWORD}).status_code == 302
    return client


def member_url(name, tenant):
    with in_tenant(tenant):
        return f"/settings/members/{Member.objects.get(user__username=name).pk}/"


def roles(tenant):
    with in_tenant(tenant):
        return dict(Member.objects.values_list("user__username", "role"))


def journal(tenant, prefix=""):
    with in_tenant(tenant):
        return list(Event.objects.filter(kind__startswith=prefix).order_by("pk").values_list("text", flat=True))


def add_to(tenant, name, role="owner"):
    with in_tenant(tenant):
        Member.objects.create(user=User.objects.get(username=name), role=role)


def only(model, **lookup):
    with across_tenants():
        return model.objects.get(**lookup)


def hidden_fields(response):
    """What a browser would send along with a form of this page."""
    return dict(
        re.findall(r'<input type="hidden" name="(csrfmiddlewaretoken|in_tenant)" value="([^"]+)"', response.text)
    )
