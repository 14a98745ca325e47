"""Models that a suite names by their origin, from a server that each test runs on this machine."""

import hashlib
import http.server
import socket
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import unquote, urlsplit

import numpy as np
import onnx
import pytest
import tomlkit

from benchmark_defs.suite import BUILT_IN_SUITES
from collect_stats.compile.cache.store import Cache
from collect_stats.compile.downloads import ModelStore
from collect_stats.errors import FileError
from collect_stats.read.settings.suite import read_suite
from tests.support.commands import as_data, build, cli
from tests.support.data import SOURCES
from tests.support.files import write

ADD = (SOURCES / "add.mlir").read_bytes()
COMMIT = "c" * 40
ZEROS = "0" * 64


def sha256(content):
    return hashlib.sha256(content).hexdigest()


class Handler(http.server.BaseHTTPRequestHandler):
    """Serves files, with the headers that the hub's client needs."""

    def do_HEAD(self):
        content = self.server.files.get(unquote(urlsplit(self.path).path))
        if isinstance(content, tuple):
            self.send_response(content[0], f"No {self.path}")
            self.send_header("Location", content[1])
            self.end_headers()
            return b""
        self.send_response(404 if content is None else 200)
        if content is None:
            self.send_header("X-Error-Code", "EntryNotFound")
        self.send_header("Content-Length", str(len(content or b"")))
        self.send_header("ETag", sha256(content or b""))
        self.send_header("X-Repo-Commit", COMMIT)
        self.end_headers()
        return content or b""

    def do_GET(self):
        self.server.asked.append(self.path)
        content = self.do_HEAD()
        time.sleep(self.server.delay)
        self.wfile.write(content[: self.server.cut])

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch, tmp_path):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.asked, server.cut, server.delay = {"/add.mlir": ADD}, [], None, 0
        server.url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
        monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
        monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def closed_port(server):
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{bound.getsockname()[1]}"


def suite(*models, targets=("vmvx",)):
    write(Path("suite.toml"), tomlkit.dumps({"targets": list(targets), "models": list(models)}))
    return "suite.toml"


def add_at(url, **more):
    return {"url": f"{url}/add.mlir", "sha256": sha256(ADD), **more}


def get(model, progress=lambda done, total: None):
    [module] = read_suite(suite(model))
    return ModelStore(Cache(None), lambda _: None, progress).path_of(module.origin)


def cached_files():
    return [path for path in Path("cache").rglob("*") if path.is_file() and path.stat().st_size]


def serve_split_onnx(server, folder):
    """Returns the suite's keys for a model whose weights are in a file of their own."""
    text = (
        '<ir_version: 8, opset_import: ["" : 17]> n (float[64] x) => (float[64] y) {y = Mul(x, w)}'
    )
    model = onnx.parser.parse_model(text)
    weights = np.random.default_rng(0).random(64, np.float32)
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    Path("made").mkdir()
    onnx.save(
        model, "made/net.onnx", save_as_external_data=True, location="w 1.bin", size_threshold=0
    )
    files = {path.name: path.read_bytes() for path in Path("made").iterdir()}
    server.files |= {f"{folder}/{name}": content for name, content in files.items()}
    data = {"w 1.bin": sha256(files["w 1.bin"])}
    return {"sha256": sha256(files["net.onnx"]), "external_data": data}


def test_model_is_downloaded_once_and_gives_the_module_of_a_local_file(server):
    first = as_data("run", suite(add_at(server.url)))
    assert f"downloading {server.url}/add.mlir" in first.err
    server.files.clear()
    again = as_data("run", "suite.toml", "--no-cache")
    assert server.asked == ["/add.mlir"]
    Path("add.mlir").write_bytes(ADD)
    local = as_data("run", suite("add.mlir"), "--cache-dir", "another/cache")
    sizes = [
        {name: entry["module_component_sizes"] for name, entry in result.entries.items()}
        for result in (first, again, local)
    ]
    assert sizes[0]
    assert sizes[0] == sizes[1] == sizes[2]


def test_wrong_content_is_refused_and_not_kept(server):
    with pytest.raises(FileError, match=f"has the SHA-256 {sha256(ADD)}, but .* expects {ZEROS}"):
        get(add_at(server.url, sha256=ZEROS))
    assert not cached_files()
    assert get(add_at(server.url, sha256=sha256(ADD).upper())).read_bytes() == ADD


def test_half_a_download_is_not_kept(server):
    server.cut, seen = 10, []
    with pytest.raises(FileError, match=f"ended after 10 of {len(ADD)} bytes"):
        get(add_at(server.url), lambda *told: seen.append(told))
    assert (10, len(ADD)) in seen
    assert not cached_files()
    server.cut = None
    assert get(add_at(server.url)).read_bytes() == ADD


def test_runs_at_the_same_moment_share_one_download(server):
    server.delay = 0.3
    [module] = read_suite(suite(add_at(server.url)))
    stores = [ModelStore(Cache(None), print, print) for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        contents = list(pool.map(lambda store: store.path_of(module.origin).read_bytes(), stores))
    assert contents == [ADD] * 4
    assert len(server.asked) == 1


def test_each_model_that_cannot_be_had_is_a_problem_and_the_rest_go_on(server, closed_port):
    models = (
        add_at(closed_port, name="offline", sha256=ZEROS),
        {"url": f"{server.url}/gone.mlir?key=secret", "sha256": ZEROS, "targets": ["vmvx", "cuda"]},
        {"hugging_face": "a/b", "path": "absent.onnx", "sha256": ZEROS},
        {"package": "onnx", "path": "none.onnx"},
        {"package": "not_installed", "path": "other.onnx"},
        add_at(server.url),
    )
    result = as_data("run", suite(*models), code=3)
    assert len(result.entries) == 1
    problems = {each["path"]: each["message"] for each in result.json["problems"]}
    assert "run once with a network" in problems[f"{closed_port}/add.mlir"]
    assert "answers 404" in problems[f"{server.url}/gone.mlir"]
    assert "no such file" in problems["hf://a/b/absent.onnx"]
    assert "not in the installed version of onnx" in problems["none.onnx"]
    assert "not_installed; install that" in problems["other.onnx"]
    assert server.asked.count("/gone.mlir?key=secret") == 1
    assert "secret" not in result.out + result.err


def test_no_failure_shows_a_password_or_a_query(server):
    with_password = server.url.replace("//", "//me:SECRET@")
    server.files |= {
        "/denied.mlir": (403, ""),
        "/moved.mlir": (302, "/denied.mlir?signature=SECRET"),
        "/scheme.mlir": (302, "other://me:SECRET@127.0.0.1/a?SECRET"),
        "/password.mlir": (302, "http://me:SECRET@127.0.0.1/a"),
        "/a/b/resolve/main/denied.onnx": (403, ""),
        "/a/b/resolve/main/moved.onnx": (302, "/denied.mlir?signature=SECRET"),
    }
    names = ("denied", "moved", "scheme", "password")
    models = [{"url": f"{server.url}/{name}.mlir?k=SECRET#SECRET"} for name in names]
    models += [{"hugging_face": "a/b", "path": f"{name}.onnx"} for name in names[:2]]
    models = [each | {"sha256": ZEROS, "name": str(n)} for n, each in enumerate(models)]
    fetched = add_at(server.url) | {"url": f"{server.url}/add.mlir#SECRET"}
    env = {"HF_ENDPOINT": with_password}
    result = as_data("run", suite(*models, fetched), env=env, code=3)
    assert (len(result.json["problems"]), len(result.entries)) == (6, 1)
    traced = cli("generate", suite(models[-1]), "--out", "p", "--debug", env=env, code=3)
    cli("generate", suite(fetched), "--out", "p")
    direct = cli("run", f"{with_password}/add.mlir?k=SECRET", code=2)
    written = [path.read_bytes() for path in (*cached_files(), *Path("p").glob("*.*"))]
    assert "SECRET" not in str([result, traced, direct, written])


@pytest.mark.parametrize("key", ["url", "path", "hugging_face"])
@pytest.mark.parametrize(
    "url",
    [
        "https://me:SECRET/x@h/a.onnx",
        "https://SECRET@h/a",
        "s3://h/a.onnx?SECRET",
        "http://h/a#SECRET",
    ],
)
def test_refused_address_is_not_quoted(key, url):
    with pytest.raises(FileError) as raised:
        read_suite(suite({"path": "a", key: url, "sha256": ZEROS}))
    assert "SECRET" not in str(raised.value)


def test_hub_model_with_external_data_then_without_a_network(server, closed_port):
    keys = serve_split_onnx(server, f"/a/b/resolve/{COMMIT}/onnx")
    suite({"hugging_face": "a/b", "revision": COMMIT, "path": "onnx/net.onnx", **keys})
    offline = {"HF_ENDPOINT": closed_port, "HF_HUB_OFFLINE": "1"}
    assert "run once with a network" in cli("run", "suite.toml", env=offline, code=3).err
    assert len(as_data("run", "suite.toml").entries) == 1
    [entry] = as_data("run", "suite.toml", env=offline).entries.values()
    assert entry["measurement"]["cached"]


def test_missing_hub_client_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    with pytest.raises(FileError, match=r"-m pip install .*\[hub\]"):
        get({"hugging_face": "a/b", "path": "net.onnx", "sha256": ZEROS})


def test_generated_project_outlives_the_cache(server):
    keys = serve_split_onnx(server, "/files")
    cli("generate", suite({"url": f"{server.url}/files/net.onnx", **keys}), "--out", "project")
    assert as_data("cache", "info").json["bytes"] > 256
    cli("cache", "clear")
    assert not cached_files()
    build("project")
    [built] = as_data("collect", "build").entries.values()
    [ran] = as_data("run", "suite.toml").entries.values()
    assert built["module_component_sizes"] == ran["module_component_sizes"]


def test_generate_writes_nothing_without_every_model(server):
    models = add_at(server.url), {"url": f"{server.url}/gone.mlir", "sha256": ZEROS}
    assert "answers 404" in cli("generate", suite(*models), "--out", "project", code=3).err
    assert not Path("project").exists()


HERE = "http://127.0.0.1"


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        ({"url": f"{HERE}/a.onnx"}, "needs a sha256"),
        ({"hugging_face": "a/b", "path": "a.onnx"}, "needs a sha256"),
        ({"url": f"{HERE}/a.onnx", "sha256": "abc"}, "64 hexadecimal digits"),
        ({"url": "file:///a.onnx", "sha256": ZEROS}, "http or https"),
        ({"url": "http://me:word@127.0.0.1/a.onnx", "sha256": ZEROS}, "user name or password"),
        ({"url": f"{HERE}/get?id=1", "sha256": ZEROS}, 'add path = "net.onnx"'),
        (add_at(HERE, external_data={"../w": ZEROS}), "stays in its folder"),
        (add_at(HERE, revision="main"), "needs hugging_face"),
        (add_at(HERE, package="onnx"), "only one of"),
        ({"hugging_face": f"{HERE}/a/b", "path": "a.onnx"}, "as owner/name"),
        ({"hugging_face": "a/b"}, "needs a path"),
        ({"path": "a.onnx", "sha256": ZEROS}, "is not downloaded"),
        ({"path": f"{HERE}/a.onnx"}, "is written { url"),
        ({"path": "a.onnx", "leave_out": {"cdua": "why"}}, "which is no target"),
        ({"path": "a.onnx", "leave_out": {"vmvx": "why"}}, "leaves out every model"),
    ],
)
def test_model_that_makes_no_sense_is_refused(model, cause):
    with pytest.raises(FileError, match=cause):
        read_suite(suite(model))


def test_pair_is_left_out_with_its_reason_even_when_its_target_is_asked_for():
    said = []
    modules = read_suite("real", ["cuda"], said.append)
    names = {module.config.imported_model.model.name for module in modules}
    assert "minilm_fp32" in names
    assert "squeezenet" not in names
    assert any(line.startswith("squeezenet [cuda] is left out: IREE 3.14") for line in said)


def test_graphs_of_the_real_suite_are_in_the_onnx_package():
    store = ModelStore(Cache(None), print, print)
    origins = {each.origin for each in read_suite("real") if each.source.name.startswith("light_")}
    assert len(origins) == 3
    for origin in origins:
        assert store.path_of(origin).is_relative_to(Path(onnx.__file__).parent)


def test_file_wins_over_a_suite_of_its_name_and_a_folder_does_not():
    Path("small").mkdir()
    assert read_suite("small") == read_suite(None)
    write(Path("real"), 'models = ["mine.mlir"]\ntargets = ["vmvx"]')
    assert [module.source.name for module in read_suite("real")] == ["mine.mlir"]


@pytest.mark.parametrize("command", [["run"], ["generate", "--out", "project"]])
def test_names_of_suites_are_in_the_help_and_in_the_error(command):
    assert "built-in suite (small, real)" in cli(*command, "rael", code=3).err
    shown = cli(*command, "--help").out
    assert all(name in shown for name in BUILT_IN_SUITES)
