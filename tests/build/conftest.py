import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from cosim.base.paths import user_cache


@pytest.fixture(scope="module", autouse=True)
def private_cache(tmp_path_factory):
    """An empty cache and no libraries of the user's. C objects and the engine's kernels stay shared."""
    cache = tmp_path_factory.mktemp("cache")
    for shared in (user_cache() / "objects", user_cache() / "kernels"):
        shared.mkdir(parents=True, exist_ok=True)
        (cache / shared.name).symlink_to(shared)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("COSIM_CACHE", str(cache))
        patch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
        patch.delenv("MODELICAPATH", raising=False)
        patch.delenv("OPENMODELICALIBRARY", raising=False)
        yield cache


@pytest.fixture
def write(tmp_path):
    def write_file(name, text):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
        return path

    return write_file


@pytest.fixture
def web(tmp_path, monkeypatch):
    """Serves a folder on this machine. As the proxy for every other host, it notes and refuses requests for those."""
    requests = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requests.append(self.requestline)

        def log_message(self, *_):
            pass

    folder = tmp_path / "web"
    folder.mkdir()
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        for name, value in {"http_proxy": url, "https_proxy": url, "no_proxy": "127.0.0.1"}.items():
            monkeypatch.setenv(name, value)
            monkeypatch.setenv(name.upper(), value)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield SimpleNamespace(url=url, folder=folder, requests=requests)
        server.shutdown()
