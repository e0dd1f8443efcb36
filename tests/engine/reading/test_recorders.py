"""What measurement files say beside their numbers: starts, scales, validity and the units of time."""

import json
import struct
from uuid import uuid4

import h5py
import numpy as np
import pytest
from arro3.core import Array, DataType, Table
from arro3.io import write_parquet
from asammdf import MDF, Signal
from nptdms import ChannelObject, TdmsWriter
from scipy.io import savemat

from plantfit.common.errors import UserError
from plantfit.data.examples.sample_files import WRITERS
from plantfit.data.importing.formats import matlab
from plantfit.data.importing.reader import read_file, read_log
from plantfit.data.log import ImportSettings
from plantfit.data.preparation.preparing import prepare
from plantfit.data.preparation.recipe import Recipe

pytestmark = pytest.mark.usefixtures("in_process")
seeds = pytest.mark.parametrize("seed", range(10))
TIME = 0.25 * np.arange(60)
Y = np.sin(TIME)
START = np.datetime64("2026-06-01T08:00:00", "us")
SCALE = {"NI_Number_Of_Scales": 1, "NI_Scaling_Status": "unscaled", "NI_Scale[0]_Scale_Type": "Linear"}
LINEAR = SCALE | {"NI_Scale[0]_Linear_Slope": 2.0, "NI_Scale[0]_Linear_Y_Intercept": 1.0}


def tdms(path, blocks):
    with TdmsWriter(path) as file:
        for block in blocks:
            file.write_segment([ChannelObject("rig", name, *rest) for name, rest in block.items()])
    return read_log(path)


def waveform(start, step):
    return {"wf_start_time": START + np.timedelta64(round(start * 1e6), "us"), "wf_increment": step}


@seeds
def test_appended_recordings_keep_their_starts(tmp_path, seed):
    rng = np.random.default_rng(seed)
    step, lengths = float(rng.choice([0.01, 0.1, 2])), rng.integers(20, 90, 2 + seed % 3)
    starts = 1000.0 * np.arange(len(lengths))
    blocks = [{"y": (rng.normal(size=n), waveform(start, step))} for start, n in zip(starts, lengths, strict=True)]
    log = tdms(tmp_path / "log.tdms", blocks)
    time = np.concatenate([start + step * np.arange(n) for start, n in zip(starts, lengths, strict=True)])
    np.testing.assert_allclose(log.channels[0].time, time, atol=1e-5)
    assert log.origin == "2026-06-01T08:00:00+00:00"


@pytest.mark.parametrize("starts", [[0, 0, 0], [0, 0.061, 0.118], [0, None, None], [None, None, 0]])
def test_blocks_of_one_acquisition_stay_one(tmp_path, starts):
    blocks = [{"y": (Y, {} if start is None else waveform(start, 0.001))} for start in starts]
    np.testing.assert_allclose(tdms(tmp_path / "log.tdms", blocks).channels[0].time, np.arange(180) / 1000, atol=1e-9)


@pytest.mark.parametrize(
    "scales",
    [
        [SCALE | {"NI_Scale[0]_Scale_Type": "Reciprocal"}] * 2,
        [SCALE | {"NI_Scale[0]_Scale_Type": "MapRanges"}] * 2,
        [SCALE] * 2,
        [LINEAR, LINEAR | {"NI_Scale[0]_Linear_Slope": 3.0}],
    ],
)
def test_raw_counts_never_pass_for_scaled_values(tmp_path, scales):
    timed = waveform(0, 0.25)
    done = timed | scales[0] | {"NI_Scaling_Status": "scaled"}
    blocks = [{"u": (Y, timed | LINEAR), "done": (Y, done), "y": (Y, timed | scale)} for scale in scales]
    log = tdms(tmp_path / "log.tdms", blocks)
    np.testing.assert_allclose([each.values[:60] for each in log.channels], [2 * Y + 1, Y])
    assert "having a scale" in log.notes[0] and "'y'" in log.notes[0]


def mdf(path, *signals, all_invalid=0):
    with MDF(version="4.10") as file:
        file.append(list(signals))
        file.groups[0].channels[-1].flags |= all_invalid
        file.save(path)
    return path


def test_a_channel_that_is_all_invalid_is_empty(tmp_path):
    log = read_log(mdf(tmp_path / "log.mf4", Signal(Y, TIME, name="y"), Signal(Y, TIME, name="broken"), all_invalid=1))
    assert np.isnan(log.channel("broken").values).all() and "all of 'broken'" in log.notes[0]


@seeds
def test_values_that_are_not_available(tmp_path, seed):
    rng, kind = np.random.default_rng(seed), ("u1", "u2", "u4")[seed % 3]
    top, word = np.iinfo(kind).max, ("SNA", "Not available", "N/A", "Signal_Not_Available", "invalid")[seed % 5]
    lost = np.isin(np.arange(60), rng.integers(60, size=5))
    raw = np.where(lost, top, rng.integers(60, 120, 60)).astype(kind)
    linear, table = {"a": 0.125, "b": -40.0}, {"val_0": int(top), "text_0": word}
    state = Signal(np.where(lost, raw, raw % 2), TIME, name="state", conversion=table | {"val_1": 0, "text_1": "Off"})
    scaled = Signal(raw, TIME, name="scaled", conversion=table | {"default_addr": linear})
    log = read_log(mdf(tmp_path / "a.mf4", scaled, Signal(raw, TIME, name="plain", conversion=table), state))
    physical = np.where(lost, np.nan, 0.125 * raw - 40)
    expected = [physical, np.where(lost, np.nan, raw), np.where(lost, np.nan, raw % 2)]
    np.testing.assert_array_equal([each.values for each in log.channels], expected)
    assert sum(word in note for note in log.notes) == 3
    reading = read_file(mdf(tmp_path / "b.mf4", Signal(raw, TIME, name="y", conversion=linear)), ImportSettings())
    np.testing.assert_array_equal(reading.log.channels[0].values, physical)
    assert [each.key for each in reading.questions] == ["sentinels"]


@pytest.mark.parametrize("raw", [np.minimum(np.arange(60) * 6, 255), np.arange(60) // 10 % 2 * 255])
def test_a_command_may_reach_its_full_scale(tmp_path, raw):
    log = read_log(mdf(tmp_path / "log.mf4", Signal(raw.astype("u1"), TIME, name="pwm")))
    np.testing.assert_array_equal(log.channels[0].values, raw)


@pytest.mark.parametrize("flags", [1, 4, 5, 0x25])
def test_a_file_that_its_logger_did_not_finalise(tmp_path, flags):
    path = mdf(tmp_path / "log.mf4", Signal(Y, TIME, name="y"))
    content = bytearray(path.read_bytes())
    content[:8], content[60:62] = b"UnFinMF ", struct.pack("<H", flags)
    if flags & 1:  # the count of samples is still zero
        struct.pack_into("<Q", content, content.index(b"##CG") + 80, 0)
    if flags & 4:  # and so is the length of the data
        struct.pack_into("<Q", content, content.index(b"##DT") + 8, 24)
    path.write_bytes(content)
    log = read_log(path)
    np.testing.assert_array_equal([log.channels[0].time, log.channels[0].values], [TIME, Y])
    assert "did not finalise" in log.notes[0] and path.read_bytes() == content


@pytest.mark.parametrize("kind", [DataType.binary(16), DataType.binary(), DataType.large_binary()])
def test_a_column_of_uuids_stops_nothing(tmp_path, kind):
    ids = Array([uuid4().bytes for _ in TIME], DataType.binary()).cast(kind)
    columns = {"id": ids, "time_s": Array.from_numpy(TIME), "y": Array.from_numpy(Y)}
    write_parquet(Table.from_pydict(columns), tmp_path / "log.parquet")
    channel = read_log(tmp_path / "log.parquet").channel("y")
    np.testing.assert_array_equal([channel.time, channel.values], [TIME, Y])


@pytest.mark.parametrize(("unit", "seconds"), [("seconds", 1), ("minutes", 60), ("hours", 3600), ("days", 86400)])
@pytest.mark.parametrize(
    ("since", "origin"),
    [
        ("2026-06-01 00:00:00", "2026-06-01T00:05:00"),
        ("2026-6-1", "2026-06-01T00:05:00"),
        ("2026-06-01T00:00:00+02:00", "2026-06-01T00:05:00+02:00"),
        ("the start", ""),
    ],
)
def test_a_time_that_counts_since_a_date(tmp_path, unit, seconds, since, origin):
    with h5py.File(tmp_path / "log.h5", "w") as file:
        file["time"], file["y"] = 300 * np.arange(1, 61) / seconds, Y
        file["time"].attrs["units"] = f"{unit} since {since}"
    log = read_log(tmp_path / "log.h5")
    assert (log.sample_time, log.origin) == (300, origin)


@pytest.mark.parametrize("step", [0.02, 0.1, 0.5, 1, 2, 10, 60, 300, 900, 3600])
def test_matlabs_date_numbers(tmp_path, step):
    savemat(tmp_path / "log.mat", {"time": 740134.5 + step * np.arange(60) / 86400, "y": Y})
    log = read_log(tmp_path / "log.mat", accept=True)
    assert (log.sample_time, log.origin) == (step, "2026-06-01T12:00:00")


def test_mat_files_where_mat_io_has_no_wheel(tmp_path, monkeypatch):
    monkeypatch.setattr(matlab, "HAS_MAT_IO", False)
    savemat(tmp_path / "plain.mat", {"rig": {"time_s": TIME, "y": Y}})
    np.testing.assert_array_equal(read_log(tmp_path / "plain.mat").channel("rig.y").values, Y)
    for name, cause in (("log.mat", "save them as vectors"), ("log73.mat", "version 7.3")):
        WRITERS[name](tmp_path / name, TIME, {"y": Y})
        with pytest.raises(UserError, match=cause):
            read_log(tmp_path / name)


@seeds
def test_the_four_tests_of_sysid_are_segments(tmp_path, seed):
    rng, sides = np.random.default_rng(seed), 1 + seed % 2
    document = {"sysid": True, "test": "Simple", "units": "Meters", "unitsPerRotation": 0.5}
    for at, name in enumerate(rng.permutation(["fast-backward", "fast-forward", "slow-backward", "slow-forward"])):
        time = 0.005 * np.arange(200)
        volts = (-1 if "back" in name else 1) * (7 + 0 * time if "fast" in name else time + 0.1)
        columns = [np.abs(volts) if seed % 3 == 0 else volts, np.cumsum(volts) * 0.015, 3 * volts]
        start = 30 * at if seed < 7 else 30  # or the robot was restarted for each test
        rows = [start + time, *np.repeat(columns, sides, axis=0), *([time, time] if sides == 2 else [])]
        document[name] = np.column_stack(rows).tolist()
    (tmp_path / "sysid_data.json").write_text(json.dumps(document, indent=seed % 4 or None, sort_keys=seed > 4))
    side = "right " * (sides - 1)
    data = prepare([read_log(tmp_path / "sysid_data.json")], Recipe((f"{side}voltage",), (f"{side}velocity",)))
    assert [len(each) for each in data.segments] == [200] * 4 and data.outputs[0].unit == "meters/s"
    np.testing.assert_allclose(data.stacked()[1], 1.5 * data.stacked()[0])
