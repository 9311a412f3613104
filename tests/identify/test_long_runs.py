"""Nothing is lost: stops, checkpoints and clusters."""

import os
import pickle
import signal
import subprocess
import sys
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import plants
import pytest
from scipy.signal import lfilter

import saddlewalk as sw
from saddlewalk.dynamics.network.kernel import passes
from saddlewalk.parallel.checkpoint import Checkpoint

U, Y = plants.record()
SIZE = {"states": 1, "hidden": 2}
COMMAND = [sys.executable, "-m", "saddlewalk", "fit", "log.csv", "-u", "u", "-y", "y"]
COMMAND += ["--states", "1", "--hidden", "2", "--checkpoint", "journal"]


def content(model, folder):
    model.save(folder / "compared.json")
    return (folder / "compared.json").read_bytes()


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    return content(sw.fit(U, Y, **SIZE, workers=1), tmp_path_factory.mktemp("unbroken"))


def started(folder):
    """The command, once it has recorded some rounds."""
    np.savetxt(folder / "log.csv", np.c_[U, Y], delimiter=",", header="u,y", comments="")
    process = subprocess.Popen(COMMAND, cwd=folder, stdout=subprocess.PIPE, text=True)
    while not (folder / "journal").exists() or (folder / "journal").stat().st_size < 1000:
        assert process.poll() is None
        time.sleep(0.002)
    return process


def test_a_killed_command_resumes_to_the_same_model(tmp_path, unbroken):
    with started(tmp_path) as process:
        process.kill()
    assert not (tmp_path / "model.json").exists()
    subprocess.run(COMMAND, cwd=tmp_path, check=True, capture_output=True)
    assert (tmp_path / "model.json").read_bytes() == unbroken


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_the_best_model_so_far(tmp_path, number):
    with started(tmp_path) as process:
        process.send_signal(number)
        assert "an interrupt ended the fit early" in process.communicate()[0]
    assert np.isfinite(sw.load(tmp_path / "model.json").simulate(U)).all()


@pytest.mark.parametrize("calls", [1, 5, 9, 14])
def test_an_interrupt_at_any_stage_gives_a_model_and_the_rest_resumes(tmp_path, unbroken, calls):
    stages = []

    def interrupt(stage, done):
        stages.append(stage)
        if len(stages) == calls:
            signal.raise_signal(signal.SIGINT)

    early = sw.fit(U, Y, **SIZE, checkpoint=tmp_path / "journal", progress=interrupt)
    assert not early.training.held_out.refitted
    assert plants.error(early) < (1 if calls < 9 else 0.05)
    with (tmp_path / "journal").open("ab") as journal:
        journal.write(b"\x20\0\0\0\0\0\0\0half a frame")
    assert content(sw.fit(U, Y, **SIZE, checkpoint=tmp_path / "journal"), tmp_path) == unbroken


@pytest.mark.parametrize("kernel", ["measure", "forward", "backward"])
def test_a_stop_is_heard_within_a_pass_over_a_long_record(monkeypatch, kernel):
    u = plants.steps(400_000)
    y = lfilter([0, 0.5], [1, -0.8], u) + 0.01 * np.random.default_rng(0).normal(size=len(u))
    original, chunks = getattr(passes, kernel), []

    def interrupting(net, edges, states, *data):
        if len(data[0]) == len(u):
            chunks.append(edges)
            if len(chunks) == 3:
                signal.raise_signal(signal.SIGINT)
        return original(net, edges, states, *data)

    monkeypatch.setattr(passes, kernel, interrupting)
    model = sw.fit(u, y, states=1, hidden=0, workers=1)
    assert len(chunks) == 3  # of about a hundred in each pass
    assert np.sqrt(model.members[0].noise.error) * model.y_scaling.scale < 0.011
    assert model.score(u[:2000], y[:2000])[0].rmse < 0.011


def test_a_long_record_needs_less_than_three_times_its_own_memory(little_work):
    u = np.split(plants.steps(1_500_000), 3)
    y = [lfilter([0, 0.5], [1, -0.8], part) for part in u]
    tracemalloc.start()
    sw.fit(u, y, states=1, hidden=0, delays=1, workers=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * sum(part.nbytes for part in u + y)


@pytest.mark.parametrize("calls", [1, 3, 7])
def test_an_interrupt_while_resuming_keeps_the_checkpoint(tmp_path, calls):
    sw.fit(U, Y, **SIZE, checkpoint=tmp_path / "journal")
    before, stages = (tmp_path / "journal").read_bytes(), []

    def interrupt(stage, done):
        stages.append(stage)
        if len(stages) == calls:
            signal.raise_signal(signal.SIGINT)

    early = sw.fit(U, Y, **SIZE, checkpoint=tmp_path / "journal", progress=interrupt)
    assert plants.error(early) < 1
    assert (tmp_path / "journal").read_bytes() == before


def test_a_checkpoint_of_another_run_is_refused(tmp_path):
    sw.fit(U, Y, hidden=0, checkpoint=tmp_path / "journal")
    before = (tmp_path / "journal").read_bytes()
    for y, seed in [(Y + 1e-9, 0), (Y, 1)]:
        with pytest.raises(sw.SaddlewalkError, match="other data, other settings"):
            sw.fit(U, y, hidden=0, seed=seed, checkpoint=tmp_path / "journal")
    assert (tmp_path / "journal").read_bytes() == before


@pytest.mark.parametrize("thing", [print, Checkpoint, pickle.loads])
def test_a_checkpoint_holds_data_alone(tmp_path, thing):
    Checkpoint(tmp_path / "journal", "run").record([thing])
    with pytest.raises(sw.SaddlewalkError, match="not plain data"):
        Checkpoint(tmp_path / "journal", "run").replay()


def test_any_executor_gives_the_same_model(tmp_path, unbroken):
    with ThreadPoolExecutor(3) as executor:
        assert content(sw.fit(U, Y, **SIZE, executor=executor), tmp_path) == unbroken


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::DeprecationWarning")
def test_a_cluster_that_loses_a_worker_gives_the_same_model(tmp_path, unbroken, monkeypatch):

    from distributed import Client, LocalCluster

    monkeypatch.setattr("saddlewalk.parallel.cluster.LARGE", 2000)  # so that the records count
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": str(tmp_path)}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):
        victims, sent, submit = list(client.run(os.getpid).values())[:1], [], client.submit

        def counting(function, first, *rest, **given):
            if isinstance(first, np.ndarray):
                sent.append((first.shape, first.tobytes()))
            return submit(function, first, *rest, **given)

        def kill_one(stage, done):
            if stage == "searching" and victims:
                os.kill(victims.pop(), signal.SIGKILL)

        monkeypatch.setattr(client, "submit", counting)
        model = sw.fit(U, Y, **SIZE, executor=client, progress=kill_one)
    assert not victims
    assert 0 < len(sent) == len(set(sent))
    assert content(model, tmp_path) == unbroken


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::DeprecationWarning")
def test_a_cluster_without_workers_says_so_and_keeps_the_time_limit(tmp_path):
    from distributed import Client, LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": str(tmp_path)}
    with (
        LocalCluster(n_workers=0, **options) as cluster,
        Client(cluster) as client,
        pytest.warns(UserWarning, match="no workers"),
    ):
        model = sw.fit(U, Y, **SIZE, executor=client, time_limit=3)
    assert "the time limit ended the fit early" in model.summary()
