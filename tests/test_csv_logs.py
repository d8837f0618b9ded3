"""A robot's log gives the same episodes however it was saved, or a message that names the cause."""

import re

import pytest

from pipeline.common.errors import InputError
from pipeline.data.conversion import Conversion
from pipeline.data.formats import read_source
from pipeline.data.formats.csv_log import CsvSettings
from pipeline.data.hdf5 import read_demos

LOG = """\
episode,time,x,y,action_x,success,who
1,0.0,0.5,-1.25,0.1,0,Zoë
1,0.1,0.75,-1.5,0.2,1,Zoë
2,0.0,1.5,2.25,0.3,0,Al
2,0.1,1.75,2.5,0.4,0,Al
"""
HEADER, *ROWS = LOG.splitlines(keepends=True)
EPISODES = [
    ([[0.5, -1.25], [0.75, -1.5]], [[0.1], [0.2]], True),
    ([[1.5, 2.25], [1.75, 2.5]], [[0.3], [0.4]], False),
]


def summary(episodes):
    return [(each.obs["state"].tolist(), each.actions.tolist(), each.success) for each in episodes]


@pytest.fixture
def read(tmp_path):
    def run(content, **settings):
        (path := tmp_path / "log.csv").write_bytes(
            content if isinstance(content, bytes) else content.encode()
        )
        conversion = Conversion(read_source(path, CsvSettings(**settings)), path, None)
        return summary(conversion.episodes), conversion.left_out

    return run


SAME = {
    "semicolons and decimal commas": LOG.replace(",", ";").replace(".", ","),
    "quoted decimal commas": re.sub(r"(-?\d)\.(\d+)", r'"\1,\2"', LOG),
    "tabs": LOG.replace(",", "\t"),
    "aligned with spaces": LOG.replace(",", "   "),
    "spaces after commas": LOG.replace(",", " , "),
    "Windows": "\ufeff" + LOG.replace("\n", "\r\n"),
    "capitals and units": LOG.replace(HEADER, "Episode No.,Time (s),X [m],Y [m],ActionX,SUCCESS,Who\n"),
    "empty rows": "\n" + LOG.replace("\n", "\n,,,,,,\n\n"),
    "titles": "Actions of the arm, 3 May,,\nrate,10,gain,2\n\n" + LOG + "# the end\n",
    "a line of units": HEADER + ",s,m,m,m,,\n" + "".join(ROWS),
    "NumPy's header": "# " + LOG,
    "pandas' index": "," + HEADER + "".join(f"{number},{row}" for number, row in enumerate(ROWS)),
    "appended": HEADER + "".join(ROWS[:2]) + HEADER + "".join(ROWS[2:]),
    "words": LOG.replace(",1,Z", ",TRUE,Z")
    .replace(",0,Al", ",no,Al")
    .replace("\n1,", "\nred,")
    .replace("\n2,", "\nblue,"),
    "only the clock": re.sub(r"(?m)^\w+,", "", LOG),
}


@pytest.mark.parametrize("form", SAME)
def test_every_way_of_saving_gives_the_same_episodes(form, read):
    episodes, left_out = read(SAME[form])
    assert episodes == EPISODES and left_out[-1].lower() == "who (no numbers)"


REFUSED = {
    "line 3: x is empty": LOG.replace("0.75", ""),
    "line 3: x is 'n/a'": LOG.replace("0.75", "n/a"),
    "line 3: x is '0,75'": LOG.replace("0.75", '"0,75"'),
    "line 2: x is '0.5 mm'": re.sub(r"(?m)^(\d,[\d.]+,[\d.]+)", r"\1 mm", LOG),
    "line 3: it has 8 cells": LOG.replace("0.75", "0,75"),
    "line 6: episode is 'Total'": LOG + "Total,0.2,4.5,2,1,1,\n",
    "line 6: y is empty": LOG + "2,0.2,1.8",
    "line 2: the action is empty": LOG.replace("-1.25,0.1", "-1.25,"),
    "line 3: the time runs backward": HEADER + "".join(reversed(ROWS)),
    "line 4: this episode came before": HEADER + "".join(ROWS[index] for index in (0, 2, 1, 3)),
    "line 3: success is neither": LOG.replace(",1,Z", ",0.5,Z"),
    "1,250 can be read in two ways": "episode;x;action\n1;1,250;2\n",
    "csv.actions=.*It has episode, time, x, y, push": LOG.replace("action_x", "push"),
    "episode or trial: choose one": LOG.replace("time", "trial"),
    "column x twice": LOG.replace(",y,", ",X,"),
    "line 2: these numbers lie above": LOG.replace(",who", "") + LOG,
    "no header": "".join(ROWS),
    "csv.encoding=": LOG.encode("cp1252"),
}


@pytest.mark.parametrize("named", REFUSED)
def test_what_is_wrong_or_ambiguous_is_named(named, read):
    with pytest.raises(InputError, match=named):
        read(REFUSED[named])


def test_settings_settle_what_the_file_does_not(read):
    assert read(LOG.encode("utf-16"), encoding="utf-16")[0] == EPISODES
    assert read("episode;x;action\n1;1,250;2\n", decimal="comma")[0] == [([[1.25]], [[2]], None)]
    assert read(LOG, success="none")[1] == ["success", "who (no numbers)"]


def test_settings_name_and_order_the_columns(run_stage, tmp_path):
    (tmp_path / "log.csv").write_text(LOG.replace(HEADER, "take,time,q[1],q[0],Push 1,ok,who\n"), "utf-8")
    columns = "csv.episode=take", "csv.actions=push*", "csv.observations=['q[0]','q[1]']", "csv.success=ok"
    run_stage("stage=import", f"source='{tmp_path}/log.csv'", f"demos='{tmp_path}/ours'", *columns)
    swapped = [([row[::-1] for row in obs], *rest) for obs, *rest in EPISODES]
    assert summary(read_demos(tmp_path / "ours").episodes) == swapped


def test_a_folder_of_logs_must_agree_on_its_columns(tmp_path):
    (tmp_path / "run 10.CSV").write_text(HEADER + "".join(ROWS[2:]), "utf-8")
    (tmp_path / "run 9.csv").write_text(HEADER + "".join(ROWS[:2]), "utf-8")
    assert summary(read_source(tmp_path).episodes) == EPISODES
    (tmp_path / "run 11.csv").write_text(LOG.replace("x,y", "y,x"), "utf-8")
    with pytest.raises(InputError, match=r"run 11\.csv has the columns"):
        list(read_source(tmp_path).episodes)
