"""A real Jupyter kernel, reached over Unix sockets."""

import tempfile
from xml.etree import ElementTree

import pytest
from views.view_models import HOSTILE, chain, hostile, tangle

import procnet

PATIENCE = 300


@pytest.fixture(scope="module")
def kernel():
    pytest.importorskip("ipykernel")
    from jupyter_client import KernelManager

    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setenv("IPYTHONDIR", folder)
        patch.setenv("JUPYTER_DATA_DIR", folder)
        manager = KernelManager(
            transport="ipc", ip=f"{folder}/kernel", connection_file=f"{folder}/kernel.json"
        )
        manager.start_kernel(cwd=folder)
        client = manager.client()
        client.start_channels()
        try:
            client.wait_for_ready(PATIENCE)
            execute((manager, client), "import procnet")
            yield manager, client
        finally:
            client.stop_channels()
            manager.shutdown_kernel(now=True)


def execute(kernel, code):
    """The cell's reply and what it displays. A cell that prints is interrupted."""
    (manager, client), shown = kernel, {}

    def receive(message):
        shown.update(message["content"].get("data", {}))
        if message["content"].get("name") == "stdout":
            manager.interrupt_kernel()

    reply = client.execute_interactive(
        code, output_hook=receive, timeout=PATIENCE, stop_on_error=False
    )
    return reply["content"], shown


def test_networks_and_answers_display_themselves(kernel):
    _, shown = execute(kernel, "net = procnet.load('asia'); net")
    assert shown["text/html"].count("marker-end") == 8
    _, shown = execute(kernel, "procnet.query(net, 'lung', {'xray': 'yes'}, guide=1)")
    assert ">0.488711</td>" in shown["text/html"]
    assert "0.488711" in shown["text/plain"] and "Exact (method minterms" in shown["text/plain"]


def test_a_blocking_call_can_be_interrupted_and_taken_up_again(kernel, tmp_path):
    procnet.save(tangle(), path := tmp_path / "tangle.uai")
    code = f"""
import sys, threading, time
run = procnet.start(procnet.load({str(path)!r}), time=3000)
def signal():
    while not run.progress.minterms:
        time.sleep(0.01)
    sys.stdout.write("under way")
    sys.stdout.flush()
import contextvars
threading.Thread(target=contextvars.copy_context().run, args=[signal]).start()
run.finish()
"""
    reply, _ = execute(kernel, code)
    assert reply["ename"] == "KeyboardInterrupt"
    _, shown = execute(kernel, "run.answer.stop, run.refine(time=0.05).stop")
    assert shown["text/plain"] == "('interrupted', 'time')"


def test_names_stay_text():
    network = hostile()
    for subject in (network, procnet.query(network, evidence={HOSTILE[5]: HOSTILE[1]})):
        tree = ElementTree.fromstring(subject._repr_html_().replace("<br>", "<br/>"))
        assert not {"script", "img"} & {node.tag for node in tree.iter()}
        assert HOSTILE[0] in "".join(tree.itertext())


def test_large_things_display_briefly():
    network = chain(1000)
    assert "980 more" in network._repr_html_()
    assert procnet.query(network)._repr_html_().count("<tr>") == 61
