"""What a notebook shows while a command runs."""

from typing import Any

import pytest

import tailmark
from tailmark._progress import Notebook


@pytest.fixture
def shown(monkeypatch: pytest.MonkeyPatch) -> list[str]:
    texts: list[str] = []
    monkeypatch.setattr(Notebook, "_show", lambda _, text: texts.append(text))
    return texts


@pytest.mark.parametrize("size", [1, 2, 5, 100])
def test_only_the_last_whole_frame_is_shown_however_the_text_is_cut(shown: list[str], size: int) -> None:
    text, notebook = "one\n\fold\nview\ftwo\n\fnew\nview\f\fhalf", Notebook()
    for start in range(0, len(text), size):
        notebook.write(text[start : start + size])
    assert shown[-1] == "one\ntwo\nnew\nview"


def test_a_run_shows_its_live_view(shown: list[str], url: str, monkeypatch: pytest.MonkeyPatch) -> None:
    def interrupt_at_the_view(_: Any, text: str) -> None:
        shown.append(text)
        if sum("TTFT" in it for it in shown) == 1 and "TTFT" in text:
            raise KeyboardInterrupt

    monkeypatch.setattr(Notebook, "_show", interrupt_at_the_view)
    monkeypatch.setattr("tailmark._result.for_this_session", Notebook)
    with pytest.raises(tailmark.Interrupted):
        tailmark.run(url=url, concurrency=1, output_tokens=2, duration="60s", warmup=0, repeat=1)
