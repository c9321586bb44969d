"""Downloads, archives, the cache, atomic writes and run folders."""

import http.server
import io
import json
import os
import tarfile
import threading
from pathlib import Path

import pytest
import torch
from conftest import toy_games

from d2t import files, table_splits
from d2t.config import TrainConfig
from d2t.files import (
    Download,
    UserError,
    blob_id,
    json_object,
    read_lines,
    read_texts,
    write_atomic,
)
from d2t.report_data import open_pairs
from d2t.runs import FORMAT, Run, cached, fingerprint
from d2t.table_splits import SPLITS, open_splits


def archive(folder="rotowire"):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:bz2") as tar:
        for size, split in enumerate(SPLITS, 1):
            data, member = (
                json.dumps(toy_games(size)).encode(),
                tarfile.TarInfo(f"{folder}/{split}.json"),
            )
            member.size = len(data)
            tar.addfile(member, io.BytesIO(data))
    return buffer.getvalue()


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A loopback server in place of RotoWire's. It serves `server.body`; None is an error."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200 if self.server.body else 404)
            self.end_headers()
            self.wfile.write(self.server.body or b"")

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        server.body = archive()
        url = f"http://127.0.0.1:{server.server_port}/rotowire.tar.bz2"
        monkeypatch.setattr(table_splits, "ROTOWIRE", Download(url, blob_id(server.body)))
        monkeypatch.setenv("D2T_DATA", str(tmp_path))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield server
        server.shutdown()


def test_blob_id_is_gits():
    assert blob_id(b"hello\n") == "ce013625030ba8dba906f756967f9e9ca394464a"


def test_a_download_is_fetched_once(server):
    assert [len(open_splits("rotowire")[split]) for split in SPLITS] == [1, 2, 3]
    server.body = None
    assert len(open_splits("rotowire")["test"]) == 3


@pytest.mark.parametrize("body", [None, archive()[:-9], b"<html>Sign in</html>"], ids="abc")
def test_a_bad_download_leaves_nothing_and_says_what_to_do(server, tmp_path, body):
    server.body = body
    with pytest.raises(UserError, match=r"download http.* put it at .*rotowire.tar.bz2"):
        open_splits("rotowire")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("data", "message"), [(archive("../up"), "outside"), (archive()[:200], "not a whole")], ids="ab"
)
def test_a_bad_archive_is_refused(tmp_path, data, message):
    (tmp_path / "games.tar.bz2").write_bytes(data)
    with pytest.raises(UserError, match=message):
        open_splits(str(tmp_path / "games.tar.bz2"))


def test_the_cache_is_used_until_it_is_damaged(tmp_path, monkeypatch):
    monkeypatch.setenv("D2T_CACHE", str(tmp_path))
    assert [cached("entry", lambda n=n: n) for n in (1, 2)] == [1, 1]
    stored = bytearray((tmp_path / "entry").read_bytes())
    stored[100] ^= 1
    (tmp_path / "entry").write_bytes(stored)
    assert [cached("entry", lambda n=n: n) for n in (3, 4)] == [3, 3]
    assert len({fingerprint([1]), fingerprint([2]), fingerprint([1], ["vocab"])}) == 3


def test_a_full_disk_leaves_the_old_file(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    write_atomic(tmp_path / "file", "old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(UserError, match="No space"):
        write_atomic(tmp_path / "file", "new")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_lines_keep_their_places(tmp_path):
    (tmp_path / "texts").write_bytes("\ufeffa\u2028b\r\n\r\nc\n".encode())
    assert read_lines(tmp_path / "texts") == ["a\u2028b", "", "c"]
    (tmp_path / "texts").write_bytes("利润".encode("gb18030"))
    assert read_lines(tmp_path / "texts", "gb18030") == ["利润"]
    with pytest.raises(UserError, match="--encoding"):
        read_lines(tmp_path / "texts")


def test_a_run_is_never_overwritten(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("toy", "toy-2"):
        run = Run.choose(None, "toy", resume=False)
        assert run.folder.name == name
        run.begin("table", "toy", "utf-8", "f", TrainConfig(), {})
    assert Run.choose(None, "toy", resume=True) == Run(run.folder, resuming=True)
    with pytest.raises(UserError, match="already in use"):
        Run.choose(run.folder, "toy", resume=False)
    with pytest.raises(UserError, match="already in use"):
        run.begin("table", "toy", "utf-8", "f", TrainConfig(), {})
    with pytest.raises(UserError, match="other data"):
        run.check_resume("table", "g", TrainConfig())
    with pytest.raises(UserError, match="started with --seed 0"):
        run.check_resume("table", "f", TrainConfig(seed=1))


def test_a_run_from_a_later_version_is_refused(tmp_path):
    Run(tmp_path).write_json("config.json", {"task": "table", "format": FORMAT + 1})
    with pytest.raises(UserError, match="update d2t"):
        Run(tmp_path).about("table")


def test_a_checkpoint_cannot_run_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    torch.save(Trap(), tmp_path / "best.pt")
    with pytest.raises(UserError, match="not a d2t checkpoint"):
        Run(tmp_path).load("best.pt")
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize(
    ("content", "texts"),
    [
        ("a/b/c", "a/b/c"),
        ("a/b/c/ //", "a/b/c"),
        ("a//b//c//", "a/b/c"),
        ("/a///b///c/", "a/b/c"),
        ("a//c/", "a//c"),  # The count is right, so the blank line is an empty text.
        ("a//c///", "a//c"),
        ("a/b//", "a/b/"),
        ("///", "//"),
        ("a//c/wrapped/", None),
        ("/b/c/wrapped/", None),
        ("a////c/wrapped/", None),
        ("a////c//", None),
        ("a/b///", None),  # The third is either empty or missing.
        ("a/b/", None),
        ("a/b/c/d/", None),
    ],
)
def test_three_texts_are_read_only_where_their_lines_are_certain(tmp_path, content, texts):
    (tmp_path / "texts").write_text(content.replace("/", "\n"))
    if texts:
        assert read_texts(tmp_path / "texts", 3, "games", "utf-8") == texts.split("/")
    else:
        with pytest.raises(UserError, match="lines, but there are 3 games"):
            read_texts(tmp_path / "texts", 3, "games", "utf-8")


@pytest.mark.parametrize("flag", ["utf-8", "utf-16", "gb18030"])
def test_files_that_show_their_encoding_can_be_given_beside_others(tmp_path, flag):
    for encoding in ("utf-16", "utf-8-sig", flag.replace("16", "8")):
        (tmp_path / "texts").write_bytes("一 利润\r\nup\r\n".encode(encoding))
        assert read_lines(tmp_path / "texts", flag) == ["一 利润", "up"]


def test_a_lone_surrogate_is_refused_with_its_place(tmp_path):
    path = tmp_path / "file"
    path.write_text(r'{"pair": "\ud83c\uDFC0", "path": "C:\\ud83c"}')
    assert json_object(path) == {"pair": "🏀", "path": r"C:\ud83c"}
    for half in (r"\ud83c", r"\uDFC0", r"\udfc0\ud83c", r"\\\ud83c"):
        path.write_text(f'{{\n"name": "Ann {half}"}}')
        with pytest.raises(UserError, match=r"line 2: .*Ann.*lone surrogate"):
            json_object(path)
    for encoding in ("utf-8", "utf-16", "utf-7"):
        path.write_bytes("Ann \ud83c!".encode(encoding, "surrogatepass"))
        with pytest.raises(UserError, match="cannot be read"):
            read_lines(path, encoding)


def test_a_file_that_a_scanner_holds_is_replaced_when_it_lets_go(tmp_path, monkeypatch):
    refusals, replace = [PermissionError(13, "Access is denied")] * 2, Path.replace

    def held(draft, path):
        if refusals:
            raise refusals.pop()
        replace(draft, path)

    monkeypatch.setattr(Path, "replace", held)
    monkeypatch.setattr(files, "RETRY_PAUSES", (0, 0, 0))
    write_atomic(tmp_path / "file", "first")
    refusals += [PermissionError(13, "Access is denied")] * 4
    with pytest.raises(UserError, match="Access is denied"):
        write_atomic(tmp_path / "file", "second")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["first"]


def test_a_fingerprint_follows_the_imports_of_its_modules(tmp_path, monkeypatch):
    monkeypatch.setattr("d2t.runs.PACKAGE", tmp_path)
    sources = {
        "a": "import json\nfrom d2t.b import x",
        "b": "from d2t import (\n    a,\n    c as see,\n)",
        "c": "def f():\n    import d2t.d",
        "d": "",
        "unused": "",
    }
    for name, source in sources.items():
        (tmp_path / f"{name}.py").write_text(source)
    for name, source in sources.items():
        before = fingerprint([], ["a"])
        (tmp_path / f"{name}.py").write_text(source + "\nedited = True")
        assert (fingerprint([], ["a"]) == before) == (name == "unused")


def test_the_fingerprints_that_saved_runs_rely_on_stay_the_same(tmp_path):
    """The values are version 0.3.0's."""
    (tmp_path / "games.json").write_text("[]")
    assert fingerprint([0, "news", 0]) == "b2cda4b0bfe07939"
    assert (
        open_splits(str(tmp_path / "games.json"), seed=3).fingerprint("train", "valid")
        == "48ffaf3777ed9490"
    )
    assert open_splits("toy").fingerprint("train", "valid") == "09fdf91b39992f99"
    assert open_pairs("toy-reports").fingerprint("train", "valid") == "135d70176199c95e"
    assert open_pairs("toy-topics").fingerprint("train", "valid") == "f31b46a9cbb178d7"


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"x" * 100_001, "line 1: over the limit"), ("\u6cb9".encode("gb18030"), "give --encoding")],
    ids=["long", "gb18030"],
)
def test_an_unreadable_text_file_names_the_cause(tmp_path, content, message):
    (tmp_path / "texts").write_bytes(content)
    with pytest.raises(UserError, match=message):
        read_lines(tmp_path / "texts")
