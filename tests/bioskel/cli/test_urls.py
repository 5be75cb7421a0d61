"""A URL is never taken for a local path."""

from pathlib import Path

import pytest

import bioskel
from bioskel.errors import InputError, refuse_urls
from tests.conftest import ROOT

URL = "gs://bucket/run"
STORED = ROOT / "tests" / "bioskel" / "format-1" / "recovered.npz"


@pytest.fixture(autouse=True)
def nothing_is_made(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "line",
    [
        "recover a.npy --out gs://bucket/run",
        "recover a.npy s3://bucket/b.npy --out o",
        "report a.npy --out=abfss://bucket/run",
        "recover a.npy --out o --limits file:///limits.json",
        "train --dataset folder --data d --out gs://bucket/run",
        "predict simplecache::s3://bucket/run a.npy",
        "demo --out GS://bucket",
    ],
)
def test_commands_refuse_urls(line, command):
    status, _, [error] = command(*line.split())
    assert status == 1 and "is a URL" in error and "://" in error


CALLS = {
    "read": lambda url, _: bioskel.read(url),
    "an option": lambda url, _: bioskel.recover("a.npy", calibration=url),
    "an option that may be a name": lambda url, _: bioskel.read("a.npy", layout=url),
    "load": lambda url, _: bioskel.load_recovered(url),
    "save": lambda url, motion: bioskel.save(motion, f"{url}.npz"),
    "view": lambda url, motion: bioskel.view(motion.as_recording(STORED), motion, f"{url}.html"),
    "fuse": lambda url, _: bioskel.fuse(["a.npy", url]),
    "report to": lambda url, _: bioskel.report(STORED, url),
    "report of": lambda url, _: bioskel.report([STORED, url], "o"),
    "train": lambda url, _: bioskel.train("data", url),
    "plugins": lambda url, _: bioskel.train("data", "o", plugins=[url]),
    "evaluate": lambda url, _: bioskel.evaluate(url),
    "predict": lambda url, _: bioskel.predict("run", url),
    "export": lambda url, _: bioskel.export("run", url),
}


@pytest.mark.parametrize("call", CALLS)
def test_functions_refuse_urls_even_as_paths(call):
    for url in (URL, Path(URL)):
        with pytest.raises(InputError, match="is a URL"):
            CALLS[call](url, bioskel.load_recovered(STORED))


def test_the_cache_is_no_url(monkeypatch):
    from bioskel.io.files import cache_folder

    monkeypatch.setenv("BIOSKEL_CACHE", URL)
    with pytest.raises(InputError, match="is a URL"):
        cache_folder()


def test_local_names_with_colons_pass():
    refuse_urls("C:/data", "C:\\data", "take:1.npy", "12:30/a.npy", "/data/gs:/a", Path("a/b:/c"))
