import re

import pytest

from tests.support.missions import outcome
from tests.support.model import Answer, call, finish, write


def results(api, model, *calls, **settings):
    model.work(*calls, finish(status="failed"))
    api.run(doom_loop_threshold=20, **settings)
    return model.asked("work")[-1].results


def test_the_file_tools_work_together(api, model):
    shown = results(
        api,
        model,
        write("notes/a.md", "Alpha\nbeta\n"),
        call("edit_file", path="./notes/a.md", old="beta", new="gamma"),
        call("search_files", query="GAMMA"),
        call("list_files"),
        call("read_file", path="notes/a.md"),
        call("delete_file", path="notes/a.md"),
        call("list_files"),
    )
    assert shown[2:5] == ["notes/a.md:2: gamma", "notes/a.md (12 bytes)", "Alpha\ngamma\n"]
    assert shown[-1] == "There are no files."


def test_an_edit_keeps_the_encoding_and_line_ends(api, model):
    model.work(call("edit_file", path="a.txt", old="un\ndeux", new="un\ntrois"), finish())
    mission = api.run(files={"a.txt": "é un\r\ndeux\r\n".encode("utf-16")})
    assert api.file(mission["id"], "a.txt") == "é un\r\ntrois\r\n".encode("utf-16")


@pytest.mark.parametrize(
    "path", ["../outside.txt", "{outside}", "link.txt", "linked/outside.txt", "a/../../outside.txt"]
)
def test_no_path_leads_out_of_the_workspace(api, model, path):
    mission_id = api.launch(doom_loop_threshold=20)
    root = api.root(mission_id)
    outside = root.parent / "outside.txt"
    outside.write_text("private")
    (root / "link.txt").symlink_to(outside)
    (root / "linked").symlink_to(root.parent)
    path = path.format(outside=outside)
    tries = call("read_file", path=path) + write(path) + call("edit_file", path=path, old="private", new="x")
    model.work(tries + call("search_files", query="private") + call("delete_file", path=path), finish(status="failed"))
    api.go_on(mission_id)
    shown = model.asked("work")[-1].results
    assert all(result.startswith("Error") for result in shown[:3])
    assert (shown[3], outside.read_text()) == ("Nothing matches.", "private")
    assert api.request("GET", f"/missions/{mission_id}/files/{path.replace('/', '%2F')}").status_code in (404, 422)


@pytest.mark.parametrize(
    ("bad_call", "advice"),
    [
        (call("write", path="a"), "Use one of: .*write_file"),
        (call("write_file", file="a"), "content: Field required.*write_file takes: path, content"),
        (Answer(calls=[("write_file", '{"path": "a", ')]), "not valid JSON"),
        (Answer(calls=[("write_file", "[1]")]), "one JSON object"),
        (write("/path/to/notes.md"), "such as notes.md"),
        (write(".git/config"), "read-only"),
        (call("read_file", path="missing.md"), "list_files"),
        (call("edit_file", path="missing.md", old="a", new="b"), "write_file"),
        (call("finish_goal", status="maybe", summary=""), "'done' or 'failed'"),
    ],
)
def test_a_bad_call_gets_an_error_to_act_on_and_troubles_nobody(api, model, bad_call, advice):
    (result,) = results(api, model, bad_call, level="suggest")
    assert re.search(advice, result)
    assert api.cards() == []


def test_a_big_file_is_read_whole_in_pages(api, model):
    text = "".join(f"línea {n}\n" for n in range(15_000))
    pages = []

    def read_on(request):
        part, _, more = request.last.rpartition("\n[Shown to") if request.turn else ("", "", "offset=0")
        if request.turn:
            pages.append(part or more)
        offset = re.search(r"offset=(\d+)", more)
        return call("read_file", path="big.txt", offset=int(offset[1])) if offset else finish()

    model.on["work"] = read_on
    assert outcome(api.run(files={"big.txt": text})) == ("finished", "completed")
    assert ("".join(pages), len(pages) > 3) == (text, True)


def test_calls_after_finish_goal_get_a_result_and_do_not_run(api, model):
    model.work(finish() + write("late.md"))
    mission = api.run()
    assert (api.file(mission["id"], "late.md"), len(api.events(mission["id"], "action.skipped"))) == (None, 1)


def test_files_are_listed_in_pages_and_never_served_as_active_content(api):
    mission_id = api.launch(start=False)
    paths = ["a/b.txt", "a.txt", "page.html", "ü ß.txt"]
    for path in paths:
        api.upload(mission_id, path, b"<script>1</script>")
    assert [file["path"] for file in api.all(f"/missions/{mission_id}/files?limit=1")] == paths
    response = api.request("GET", f"/missions/{mission_id}/files/page.html")
    assert response["Content-Type"] == "application/octet-stream"
    assert response["Content-Disposition"].startswith("attachment")
    response.close()
