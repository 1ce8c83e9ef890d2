import re
import unicodedata

import pytest

from tests.pure.samples import pdf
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


def test_pages_that_are_read_in_one_turn_lose_nothing_from_their_middles(api, model):
    text = "".join(f"line {n}\n" for n in range(9000))
    reads = Answer(calls=[("read_file", {"path": "a.txt", "offset": n}) for n in range(8)])
    for offset, shown in enumerate(results(api, model, reads, files={"a.txt": text})):
        part, end = re.fullmatch(
            r"(?s)(.*)\n\[Shown to character \d+ of \d+. Go on with offset=(\d+).\]", shown
        ).groups()
        assert part == text[offset : int(end)]


def test_lines_appending_and_replacing_everywhere(api, model):
    shown = results(
        api,
        model,
        call("write_file", path="a.csv", content="c,1\n", append=True)
        + call("edit_file", path="a.csv", old=",1", new=",2", all=True)
        + call("read_file", path="a.csv", line=2, lines=1)
        + call("read_file", path="a.csv", line=2)
        + call("read_file", path="a.csv", line=4)
        + call("read_file", path="long.txt", line=2),
        files={"a.csv": "a,1\r\nb,1\r\n".encode("utf-8-sig"), "long.txt": f"a\n{'b' * 50_000}\n"},
    )
    assert shown[1:5] == [
        "Edited a.csv in 3 places.",
        "2\tb,2\n[Shown to line 2 of 3. Go on with line=3.]",
        "2\tb,2\n3\tc,2",
        "Error: The file has 3 lines.",
    ]
    assert re.fullmatch(r"2\tb+\n\[Shown to character \d+ of 50003. Go on with offset=\d+.\]", shown[5])


def test_a_search_finds_patterns_and_names_and_says_what_it_passed_over(api, model):
    files = {
        "src/a.py": "def total(x):\n    pass\n",
        "src/b.ts": f"{'x' * 900}needle{'y' * 900}\n",
        "many.log": "again\n" * 150,
        "lease.pdf": pdf("The needle clause"),
        "blob.bin": b"\0" * 99,
    }
    plain, pattern, broken, names, needle, many = results(
        api,
        model,
        call("search_files", query=r"def \w+", path="src")
        + call("search_files", query=r"^def \w+(?=\()", regex=True, glob="*.py")
        + call("search_files", query="(", regex=True)
        + call("search_files", glob="src/**/*.{py,ts}")
        + call("search_files", query="NEEDLE")
        + call("search_files", query="again", glob="*.log"),
        files=files,
    )
    assert ("set `regex`" in plain, pattern) == (True, "src/a.py:1: def total(x):")
    assert ("not a regular expression" in broken, names) == (True, "src/a.py (23 bytes)\nsrc/b.ts (1807 bytes)")
    assert re.search(
        r"lease.pdf:\d+: .*needle clause\nsrc/b.ts:1: …x+needley+… \[cut; read on with offset=800\]", needle
    )
    assert needle.endswith("so not searched: blob.bin.]")
    assert many.endswith(
        "many.log:100: again\n[There are more matches, from many.log on. Narrow it with `path` or `glob`.]"
    )


def test_text_is_never_written_over_a_document_or_under_a_documents_name(api, model):
    files = {"lease.pdf": pdf("A lease"), "data": b"\0" * 99}
    model.work(write("lease.pdf") + write("summary.DOCX") + write("data"), finish(status="failed"))
    mission = api.run(files=files)
    assert all("with a program" in result for result in model.asked("work")[-1].results)
    assert {
        file["path"]: api.file(mission["id"], file["path"]) for file in api.all(f"/missions/{mission['id']}/files")
    } == files


def test_a_rewrite_keeps_the_encoding_that_the_file_was_read_in(api, model):
    read = call("read_file", path="p.csv") + call("read_file", path="p.csv", encoding="windows-1252")
    model.work(read + write("p.csv", "Tea,£5\nCafé,£2\n"), finish())
    mission = api.run(files={"p.csv": "Tea,£4.50\r\nCafé,£2\r\n".encode("cp1252")})
    guessed, given, _ = model.asked("work")[-1].results
    assert (guessed.startswith("[Its encoding is a guess"), given) == (True, "Tea,£4.50\nCafé,£2\n")
    assert api.file(mission["id"], "p.csv") == "Tea,£5\r\nCafé,£2\r\n".encode("cp1252")


def test_a_name_that_looks_the_same_is_the_same_file_and_a_near_one_is_shown(api, model):
    typed, saved = "März/Gebühren 9 PM.txt", unicodedata.normalize("NFD", "März/Gebühren 9\u202fPM.txt")
    mission_id = api.launch(doom_loop_threshold=20)
    (api.root(mission_id) / saved).parent.mkdir()
    (api.root(mission_id) / saved).write_text("old")
    calls = call("read_file", path=typed) + write(typed, "new") + call("read_file", path=typed.replace("PM", "pm"))
    model.work(calls, finish(files=[typed]))
    assert api.go_on(mission_id)["goals"][0]["files"] == [saved]
    read, _, near = model.asked("work")[-1].results
    assert (read, "Did you mean" in near, r"9\u202fPM" in near) == ("old", True, True)
    assert [path.read_text() for path in api.root(mission_id).rglob("*.txt")] == ["new"]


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
