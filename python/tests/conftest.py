"""These tests run the installed wheel, or with PYTHONPATH=python the binary that TAILMARK_BINARY names."""

from collections.abc import Iterator
from pathlib import Path

import pytest

import tailmark


@pytest.fixture(autouse=True)
def folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture(scope="session")
def url() -> Iterator[str]:
    with tailmark.sim_serve() as url:
        yield url


@pytest.fixture
def base() -> tailmark.Result:
    return tailmark.run(sim="default", concurrency=32, requests=100, warmup=0, repeat=5, output="base.json")


@pytest.fixture
def slow() -> tailmark.Result:
    settings = {"max_num_seqs": 4}
    return tailmark.run(
        sim="default", set=settings, concurrency=32, requests=100, warmup=0, repeat=5, output="slow.json"
    )
