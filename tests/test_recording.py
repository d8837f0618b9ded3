"""Recording appends, and no crash loses or doubles an episode."""

import io
import multiprocessing
import os
import shutil
import signal
import sys
import time
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import replace
from itertools import count
from pathlib import Path

import h5py
import numpy as np
import pytest

from pipeline.common.errors import InputError
from pipeline.data.episode import Episode
from pipeline.data.files import written_aside
from pipeline.data.hdf5 import read_demos, side_folder, write_demos
from pipeline.data.recording import Recording
from pipeline.data.spaces import Spaces
from pipeline.data.task import Task, TaskRecord

RECORD = TaskRecord(Task("plate", "PlatePlace-v0"), Spaces({"state": (3,)}, (-1.0,), (1.0,)), 1)
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs fork, signals and resource limits")


def episode(seed, success=True):
    rng = np.random.default_rng(seed)
    obs, actions = {"state": rng.normal(size=(21, 3))}, rng.uniform(-1, 1, (20, 1))
    return Episode(obs, actions, np.zeros(20), success=success, seed=seed)


def seeds_in(path):
    episodes = read_demos(path).episodes
    for stored in episodes:
        np.testing.assert_array_equal(stored.actions, episode(stored.seed).actions)
    return [stored.seed for stored in episodes]


def record(path, *seeds):
    with Recording(path, RECORD) as recording:
        for seed in seeds:
            recording.add(episode(seed))


def limit_file_size(most):
    """Writes past this size fail in the kernel, part of the way through, as on a full disk."""
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (most, hard))
    return soft


@contextmanager
def full_disk():
    before = limit_file_size(1000)
    try:
        yield
    finally:
        limit_file_size(before)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "new folder" / "mine [1].hdf5"


def test_recording_again_appends_and_counts_the_whole_file(path):
    record(path, 1, 2)
    with Recording(path, RECORD) as recording:
        recording.add(episode(3, success=False))
        assert (recording.kept, recording.failed, recording.seeds) == (2, 1, {1, 2, 3})
        assert seeds_in(path) == [1, 2, 3]
    assert seeds_in(path) == [1, 2, 3] and not side_folder(path).exists()


def test_undo_takes_back_only_what_this_recording_added(path):
    record(path, 1)
    with Recording(path, RECORD) as recording:
        recording.add(episode(2))
        recording.add(episode(3, success=False))
        assert [recording.undo().seed, recording.undo().seed, recording.undo()] == [3, 2, None]
        assert (recording.kept, recording.failed, recording.seeds) == (1, 0, {1})
        recording.add(episode(4))
    assert seeds_in(path) == [1, 4]


def test_an_undo_can_be_taken_back_until_the_recording_ends(path):
    with Recording(path, RECORD) as recording:
        for seed in (1, 2, 3):
            recording.add(episode(seed))
        recording.undo(), recording.undo(), recording.add(episode(4))
        assert seeds_in(path) == [1, 4]
        assert recording.redo() == (2, True) and recording.kept == 3
    assert seeds_in(path) == [1, 2, 4] and not side_folder(path).exists() and recording.redo() is None


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_no_file_is_moved_or_removed_while_it_is_open(path, monkeypatch):
    """Windows refuses that."""
    record = replace(RECORD, spaces=Spaces({"top": (16, 16, 3)}, (-1.0,), (1.0,), images=("top",)))
    with_images = replace(episode(1), obs={"top": np.zeros((21, 16, 16, 3), np.uint8)})

    def guarded(act):
        def checked(*names):
            assert not {link.resolve() for link in Path("/proc/self/fd").iterdir()} & set(map(Path, names))
            act(*names)

        return checked

    for name in ("unlink", "rename", "replace"):
        monkeypatch.setattr(os, name, guarded(getattr(os, name)))
    with Recording(path, record) as recording:
        (
            recording.add(with_images),
            recording.add(with_images),
            recording.undo(),
            recording.redo(),
            recording.undo(),
        )
        shutil.copytree(side_folder(path), path.parent / "left by a crash")
    shutil.copytree(path.parent / "left by a crash", side_folder(path))
    with Recording(path, record) as recording:
        assert recording.kept == 1


@posix_only
@pytest.mark.parametrize("mode", [0o600, 0o640, 0o664])
def test_appending_keeps_the_files_permissions_and_gives_them_to_side_files(path, mode):
    record(path, 1)
    path.chmod(mode)
    if os.geteuid() == 0:
        os.chown(path, 1234, 4321)
    before = path.stat()
    with Recording(path, RECORD) as recording:
        recording.add(episode(2))
        stats = [side.stat() for side in side_folder(path).iterdir()]
    with written_aside(path) as scratch:
        assert scratch.stat().st_mode & 0o077 == 0
        stats.append(path.stat())
    found = [(each.st_mode, each.st_uid, each.st_gid) for each in (*stats, path.stat())]
    assert found == [(before.st_mode, before.st_uid, before.st_gid)] * 3


def test_side_files_are_never_adopted_by_another_file_of_that_name(path, tmp_path):
    with Recording(path, RECORD) as recording:
        recording.add(episode(1))
        shutil.copytree(side_folder(path), tmp_path / "left by a crash")
    path.unlink()
    (tmp_path / "left by a crash").rename(side_folder(path))
    for write in (lambda: write_demos(path, RECORD, [episode(2)]), lambda: record(path, 2)):
        with pytest.raises(InputError, match="unmerged episodes of an earlier"):
            write()
    write_demos(tmp_path / "other", RECORD, [episode(2)])
    (tmp_path / "other").rename(path)
    with pytest.raises(InputError, match="unmerged episodes of an earlier"):
        read_demos(path)


def test_a_save_leaves_every_earlier_file_alone(path):
    def stamps():
        return {file: (file.stat().st_ino, file.stat().st_mtime_ns) for file in path.parent.rglob("*.hdf5")}

    with Recording(path, RECORD) as recording:
        recording.add(episode(1))
        before = stamps()
        recording.add(episode(2))
        assert before.items() < stamps().items()


def test_appending_keeps_what_other_tools_added(path):
    record(path, 1, 2)
    with h5py.File(path, "r+") as file:
        file["mask/valid"] = np.array(["demo_1"], "S")
        del file["data/demo_0"]
    record(path, 3)
    with h5py.File(path) as file:
        assert list(file["data"]) == ["demo_1", "demo_2"] and list(file["mask/valid"]) == [b"demo_1"]


@pytest.mark.parametrize(
    ("other", "named"),
    [
        (replace(RECORD, task=Task("pour", "Pour-v0")), "is for PlatePlace-v0"),
        (replace(RECORD, task=replace(RECORD.task, variant=True)), "task.variant"),
        (replace(RECORD, task=replace(RECORD.task, kwargs={"g": 1})), "task.kwargs"),
        (replace(RECORD, physics_version=2), "physics"),
    ],
)
def test_another_tasks_file_is_refused_and_untouched(path, other, named):
    record(path, 1)
    before = path.read_bytes()
    with pytest.raises(InputError, match=named), Recording(path, other):
        pass
    assert path.read_bytes() == before


def test_an_episode_that_would_spoil_the_file_is_refused(path):
    with Recording(path, RECORD) as recording, pytest.raises(InputError, match="not finite"):
        recording.add(replace(episode(1), actions=np.full((20, 1), np.nan)))
    assert seeds_in(path) == []


@posix_only
def test_a_second_recorder_is_refused_under_any_name(path, tmp_path):
    (link := tmp_path / "link.hdf5").symlink_to(path)
    with Recording(path, RECORD) as first:
        for name in (path, link):
            with pytest.raises(InputError, match="another recorder"):
                record(name, 9)
        first.add(episode(1))
    record(link, 2)
    assert seeds_in(path) == [1, 2] and link.is_symlink()


@posix_only
def test_someone_viewing_the_file_does_not_block_the_recorder(path):
    record(path, 1)
    with h5py.File(path):
        record(path, 2)
    assert seeds_in(path) == [1, 2]


def test_side_files_that_outlive_their_merge_are_not_counted_twice(path, tmp_path):
    with Recording(path, RECORD) as recording:
        recording.add(episode(1))
        recording.add(episode(1))  # Equal episodes are still two.
        shutil.copytree(side_folder(path), tmp_path / "copy")
    shutil.copytree(tmp_path / "copy", side_folder(path))
    assert seeds_in(path) == [1, 1]
    record(path, 2)
    assert seeds_in(path) == [1, 1, 2]


def test_a_damaged_side_file_is_named(path):
    record(path, 1)
    side_folder(path).mkdir()
    (side_folder(path) / "000000.hdf5").write_bytes(path.read_bytes()[:500])
    with pytest.raises(InputError, match=r"000000\.hdf5 is damaged"):
        read_demos(path)


@posix_only
def test_a_full_disk_is_explained_and_recording_goes_on(path):
    with Recording(path, RECORD) as recording:
        with pytest.raises(InputError, match="was not saved"), full_disk():
            recording.add(episode(1))
        assert recording.kept == 0 and recording.undo() is None
        recording.add(episode(2))
    assert seeds_in(path) == [2]


@posix_only
def test_a_merge_that_finds_the_disk_full_waits_for_the_next_recording(path, capsys):
    recording = Recording(path, RECORD).__enter__()
    recording.add(episode(1))
    with full_disk():
        recording.__exit__(None, None, None)
    assert "Nothing is lost" in capsys.readouterr().out and seeds_in(path) == [1]
    record(path, 2)
    assert seeds_in(path) == [1, 2] and not side_folder(path).exists()


def record_until_stopped(path, held, room, messages):
    """Open, add, undo and merge without end. Each change is announced before and confirmed after."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGUSR1, lambda *_: limit_file_size(room))
    seeds = count(max(held, default=0) + 1)
    with suppress(KeyboardInterrupt, InputError), redirect_stdout(io.StringIO()):
        messages.send([held])
        while True:
            with Recording(path, RECORD) as recording:
                for undoing in (False, False, True, False):
                    after = held[:-1] if undoing else [*held, next(seeds)]
                    messages.send([held, after])
                    try:
                        recording.undo() if undoing else recording.add(episode(after[-1]))
                    except InputError:
                        messages.send([held])
                        raise
                    held = after
                    messages.send([held])


@posix_only
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize(("mishap", "moments"), [("SIGKILL", 30), ("SIGINT", 20), ("full disk", 15)])
def test_no_mishap_at_a_random_moment_loses_or_doubles_an_episode(tmp_path, mishap, moments):
    rng = np.random.default_rng(list(mishap.encode()))
    forking = multiprocessing.get_context("fork")
    number = {"SIGKILL": signal.SIGKILL, "SIGINT": signal.SIGINT, "full disk": signal.SIGUSR1}[mishap]
    started = time.perf_counter()
    record(tmp_path / "pace.hdf5", 1, 2, 3, 4)
    span = 2 * (time.perf_counter() - started)  # Long enough to reach a merge on any machine.
    for series in range(moments // 5):
        path, held = tmp_path / str(series) / "mine.hdf5", []
        record(path)
        for _ in range(5):  # Each recorder meets what the last one left.
            inbox, messages = forking.Pipe(duplex=False)
            arguments = path, held, int(rng.integers(5000)), messages
            child = forking.Process(target=record_until_stopped, args=arguments, daemon=True)
            child.start()
            messages.close()
            allowed = inbox.recv()
            time.sleep(rng.uniform(0, span))
            os.kill(child.pid, number)
            child.join(5)
            if child.is_alive():  # Python drops a Ctrl-C that lands in a finaliser.
                os.kill(child.pid, number)
                child.join(30)
            assert child.exitcode == (-signal.SIGKILL if mishap == "SIGKILL" else 0)
            with inbox, suppress(EOFError):
                while True:
                    allowed = inbox.recv()
            held = seeds_in(path)
            assert held in allowed
        record(path)
        with h5py.File(path) as file:
            assert [file[f"data/demo_{n}"].attrs["seed"] for n in range(len(file["data"]))] == held
        assert {left.name for left in path.parent.iterdir()} <= {"mine.hdf5", ".mine.hdf5.lock"}
