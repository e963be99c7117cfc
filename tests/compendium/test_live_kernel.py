"""What a reader meets in a running notebook, and a build does not."""

import os

import pytest
from jupyter_client import KernelManager
from jupyter_client.kernelspec import KernelSpecManager


@pytest.fixture(scope="module")
def run_cell(tmp_path_factory):
    """Run a cell in a real kernel, and return what it displays."""
    socket = str(tmp_path_factory.mktemp("k") / "kernel")
    options = {"transport": "ipc", "ip": socket} if os.name == "posix" else {}
    manager = KernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]), **options)
    manager.start_kernel()
    client = manager.blocking_client()

    def run(code, reader=True, fails=False):
        messages = []
        reply = client.execute_interactive(code, allow_stdin=reader, output_hook=messages.append)
        if fails:
            return reply["content"]["traceback"]
        assert reply["content"]["status"] == "ok", reply["content"]
        return [m["content"]["data"] for m in messages if m["msg_type"] == "display_data"]

    try:
        client.start_channels()
        client.wait_for_ready(timeout=120)
        run("from compendium import pairs, paths, start")
        run("globals().update(pairs.defaults(paths.find_script('normal_mean')))")
        run("run = start('normal_mean', globals())")
        yield run
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def test_sliders_appear_only_for_a_front_end_that_takes_input(run_cell):
    code = "run.explore(lambda ax, a=1.0: ax.plot([0, a]), a=(0, 2))"
    (still,), (sliders, kept) = run_cell(code, reader=False), run_cell(code)
    assert "application/vnd.jupyter.widget-view+json" in sliders
    assert still["image/png"] in kept.pop("text/html")
    assert kept == still and set(still) == {"image/png", "text/plain"}


def test_a_parameter_changed_back_still_counts_until_the_next_start(run_cell):
    run_cell("assert run.at_defaults")
    run_cell("prior_sd *= 2")
    run_cell("prior_sd /= 2")
    run_cell("assert not run.at_defaults")
    run_cell("assert start('normal_mean', globals()).at_defaults")


@pytest.mark.parametrize(
    ("cell", "sentence"),
    [
        ("prior_sd = -1", "prior_sd is -1.0, but this notebook needs prior_sd > 0."),
        ("level = 95", "level is 95.0, but this notebook needs 0 < level < 1."),
        ("level = '95%'", "level: '95%' is text, not a number. Its default is 0.95."),
        ("prior_s = 3", "There is no parameter 'prior_s'. The nearest valid name is 'prior_sd'."),
    ],
)
def test_a_mistaken_parameter_shows_one_sentence_until_it_is_mended(run_cell, cell, sentence):
    run_cell(cell)
    assert run_cell("start('normal_mean', globals())", fails=True) == [sentence]
    run_cell("prior_sd = 1.0\nlevel = 0.95")
    run_cell("scratch = 3")
    run_cell("start('normal_mean', globals())")
