import io
import sys
import time

import pytest
from jupyter_client.manager import run_kernel

from confdist import progress as module
from confdist.progress import progress

CELL = """
import time, confdist.progress as module
module.DELAY_SECONDS = 0.05
with module.progress(2, "replicate") as bar:
    time.sleep(0.15)
    bar.update()
"""


class Terminal(io.StringIO):
    def isatty(self):
        return True


def written(monkeypatch, stream, delay):
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(module, "DELAY_SECONDS", delay)
    with pytest.raises(KeyboardInterrupt), progress(4, "replicate") as bar:
        time.sleep(0.15)
        bar.update()
        raise KeyboardInterrupt
    return stream.getvalue()


def test_a_terminal_shows_the_bar_and_an_interrupt_erases_it(monkeypatch):
    text = written(monkeypatch, Terminal(), 0.05)
    assert "1/4" in text
    assert not text.split("\r")[-2].strip()


def test_a_short_call_and_a_pipe_show_nothing(monkeypatch):
    assert written(monkeypatch, Terminal(), 60) == ""
    assert written(monkeypatch, io.StringIO(), 0.05) == ""


def test_a_live_notebook_shows_the_bar_and_stores_none_of_it():
    def outputs(live):
        messages = []
        client.execute_interactive(CELL, allow_stdin=live, output_hook=messages.append, timeout=120)
        return [m for m in messages if m["msg_type"] not in ("status", "execute_input")]

    with run_kernel(kernel_name="python3") as client:
        first, *later = outputs(live=True)
        assert outputs(live=False) == []  # as papermill and nbval ask
    assert "1/2" in first["content"]["data"]["text/plain"]
    assert {message["msg_type"] for message in later} == {"update_display_data"}
    assert later[-1]["content"]["data"] == {"text/plain": ""}
