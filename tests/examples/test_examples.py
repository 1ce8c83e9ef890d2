"""Each example as a person runs it: chosen on the launch page, and launched by sending that form as it stands."""

import re
import subprocess
import sys
import zipfile
from io import BytesIO
from pathlib import Path

from django.core.files.uploadedfile import SimpleUploadedFile
from lxml import html
from standardwebhooks import Webhook

from missions.workspace.service import HostWorkspace, register
from tests.pure.samples import pdf, saved, workbook
from tests.support.missions import outcome
from tests.support.model import call, finish, write

PROJECT = {
    "requirements.txt": "tinyvat==1.0\n",
    "pytest.ini": "[pytest]\npythonpath = . .venv/packages\naddopts = --disable-plugin-autoload\n",
    ".gitignore": ".venv/\n*.log\n",
    "prices.py": "from tinyvat import vat\n\n\ndef gross(net):\n    return net - vat(net)\n",
    "test_prices.py": "from prices import gross\n\n\ndef test_gross():\n    assert gross(100) == 120\n",
}


def listed(client, title):
    (item,) = html.fromstring(client.get("/launch/").text).xpath(f"//*[@id='examples']//li[.//strong='{title}']")
    return item


def launch(api, client, title, files=None):
    item = listed(client, title)
    assert "Missing" not in item.text_content()
    address = item.find("a").get("href")
    form = html.fromstring(client.get(address).text).get_element_by_id("launch")
    uploads = [SimpleUploadedFile(name, content) for name, content in (files or {}).items()]
    launched = client.post(address, dict(form.form_values()) | {"files": uploads})
    assert launched.status_code == 302, launched.context["form"].errors
    return api.go_on(launched.url.split("/")[2])


def assert_finished_alone(api, mission):
    assert (outcome(mission), mission["verified"]) == (("finished", "completed"), True), mission
    assert api.events(mission["id"], "card.opened") == []


def test_the_page_says_what_this_tenant_lacks(offline_api, signed_in):
    owner = signed_in()
    assert listed(owner, "Research a question").xpath(".//p/a/@href") == ["/settings/connectors/?add=search#add"]
    assert listed(owner, "Send a summary from an MCP server").text_content().count("Missing") == 2
    assert "Missing" in listed(owner, "Fix a Python project").text_content()


def test_research_a_question(api, model, web, signed_in):
    study = web.serve("/study.pdf", pdf("Efficiency was 2.1 at minus 20 degrees."), "application/pdf")
    web.searxng(web.serve("/guide", '<title>Guide</title><p>They work. See <a href="/study.pdf">the study</a>.</p>'))
    api.post("/connectors", name="search", kind="search", url=web.url)

    def follow_the_last_link(request):
        return call("fetch_url", url=re.findall(r"http://[^\s)\"]+", request.last)[-1])

    def write_up(request):
        sources = re.findall(r'source="(http[^"]+)"', request.text)
        return write("brief.md", "\n".join([re.search("Efficiency.*", request.last)[0], "## Sources", *sources]))

    search = call("web_search", query="heat pumps cold climate")
    model.work(search, follow_the_last_link, follow_the_last_link, write_up, finish(files=["brief.md"]))
    mission = launch(api, signed_in("operator"), "Research a question")
    assert_finished_alone(api, mission)
    brief = api.file(mission["id"], "brief.md").decode()
    assert brief == f"Efficiency was 2.1 at minus 20 degrees.\n## Sources\n{web.url}/guide\n{study}"


def wheel():
    content, about = BytesIO(), "tinyvat-1.0.dist-info"
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("tinyvat.py", "def vat(net):\n    return net // 5\n")
        archive.writestr(f"{about}/METADATA", "Metadata-Version: 2.1\nName: tinyvat\nVersion: 1.0\n")
        archive.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr(f"{about}/RECORD", "")
    return content.getvalue()


def test_fix_a_python_project(api, model, web, signed_in, settings, tmp_path, needs_sandbox):
    def git(*words, **options):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@localhost"]
        return subprocess.run(["git", *identity, *words], cwd=tmp_path, check=True, capture_output=True, **options)

    for name, text in PROJECT.items():
        (tmp_path / name).write_text(text)
    for words in (["init"], ["add", "."], ["commit", "-m", "Start"]):
        git(*words)
    package = web.serve("/tinyvat-1.0-py3-none-any.whl", wheel(), "application/zip")
    web.serve("/", f'<a href="{package}">tinyvat</a>')
    settings.TOOLCHAINS = [Path(sys.prefix), Path(sys.base_prefix)]  # for Python, pip and pytest
    install = f"python -m pip install --no-index --find-links {web.url} --target .venv/packages -r requirements.txt"
    with api.scope():
        register(api.actor, HostWorkspace(name="shop", repository=str(tmp_path), setup_command=install))

    model.work(
        call("run_command", command="pytest -q | tee tests.log"),
        call("search_files", query="vat(net)"),
        call("edit_file", path="prices.py", old="net - vat", new="net + vat"),
        finish(),
    )
    mission = launch(api, signed_in("operator"), "Fix a Python project")
    assert_finished_alone(api, mission)
    failure, found, _ = model.asked("work")[-1].results
    assert "assert 80 == 120" in failure
    assert "prices.py:5:" in found and ".venv/packages/tinyvat.py:1:" in found
    git("apply", input=api.request("GET", f"/missions/{mission['id']}/patch").content)
    assert git("status", "--short", "--ignored").stdout == b" M prices.py\n"
    assert (tmp_path / "prices.py").read_text() == PROJECT["prices.py"].replace("-", "+")


def test_analyse_a_spreadsheet_and_a_pdf(api, model, signed_in):
    files = {
        "Sales Q1.xlsx": saved(workbook(Sales=[["Region", "Revenue"], ["Köln", 1200.5], ["Málaga", 800]])),
        "board.pdf": pdf("Revenue was 2100."),
    }

    def write_up(request):
        sheet, document = request.results
        total = sum(map(float, re.findall(r"([\d.]+) \|$", sheet, re.M)))
        return write(
            "report.md", f"The sheet adds up to {total}. The PDF says: {document.splitlines()[-1].lstrip('# ')}"
        )

    read = call("read_file", path="Sales Q1.xlsx") + call("read_file", path="board.pdf")
    model.work(read, write_up, finish(files=["report.md"]))
    mission = launch(api, signed_in("operator"), "Analyse a spreadsheet and a PDF", files)
    assert_finished_alone(api, mission)
    assert api.file(mission["id"], "report.md") == b"The sheet adds up to 2000.5. The PDF says: Revenue was 2100."


def test_send_a_summary_from_an_mcp_server(api, model, tickets, webhook, signed_in):
    def send(request):
        return call("call_webhook", connector="hook", payload={"text": ", ".join(re.findall(r"T-\d", request.last))})

    api.patch(f"{tickets.path}/tools", tool="list_tickets", read_only=True)
    model.work(call("desk__list_tickets"), send, finish())
    mission = launch(api, signed_in("operator"), "Send a summary from an MCP server")
    assert (mission["status"], api.card()["tool"], webhook.received) == ("waiting", "call_webhook", [])
    api.decide(api.card(), "approve")
    assert outcome(api.go_on(mission)) == ("finished", "completed")
    (delivery,) = webhook.received
    assert Webhook(webhook.secret).verify(delivery.body, delivery.headers) == {"text": "T-1, T-2"}
