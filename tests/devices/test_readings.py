import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgedet.backends.tensorrt.releases import TensorRT
from edgedet.devices import tegrastats
from edgedet.devices.energy import summarise
from edgedet.devices.readings import Reading
from edgedet.devices.times import time_warnings
from tests.doubles.board import recorded_tegrastats

START = "RAM 1766/3956MB (lfb 96x4MB) SWAP 10/1978MB IRAM 0/252kB(lfb 252kB) CPU [5%@102,off,3%@204] EMC_FREQ 3%@1600"


@pytest.mark.parametrize("prefix", ["", START, f"12-31-2026 10:00:00 {START}"])
@pytest.mark.parametrize(
    ("line", "watts", "gpu_mhz", "celsius"),
    [
        ("PMIC@100C GPU@22.5C POM_5V_IN 933/933 POM_5V_GPU 0/0 POM_5V_CPU 84/84", 0.933, None, 22.5),
        ("GR3D_FREQ 0%@114 VDD_SYS_GPU 182/182 VDD_IN 5297/5297", 5.297, 114, None),
        ("GPU 1155/1155 CPU 385/385 SOC 2504/2503 CV 0/0 VDDRQ 192/192 SYS5V 2692/2692", 6.928, None, None),
        (
            "GR3D_FREQ 63%@[621] gpu@53.343C VDD_IN 12479mW/12479mW VDD_CPU_GPU_CV 4667mW/4667mW VDD_SOC 2817mW/2817mW",
            12.479,
            621,
            53.343,
        ),
        (
            "GPU@-256C VDD_GPU_SOC 2340mW/2340mW VDD_CPU_CV 390mW/390mW VIN_SYS_5V0 4025mW/4025mW NC 0mW/0mW",
            6.755,
            None,
            None,
        ),
        (
            "VDD_GPU_SOC 2340mW/9mW VDD_CPU_CV 390mW/9mW VIN_SYS_5V0 4025mW/9mW VDDQ_VDD2_1V8AO 700mW/9mW",
            6.755,
            None,
            None,
        ),
        ("GR3D_FREQ 12%@[1300,1300] gpu@47.625C/47.625C VDD_GPU_SOC 5139mW/5139mW/5139mW", 5.139, 1300, 47.625),
        (
            "GR3D_FREQ @[314,314,314] VDD_GPU 1962mW/1962mW VDD_CPU_SOC_MSS 5887mW/5887mW "
            "VIN_SYS_5V0 5635mW/5635mW VIN 19780mW/19780mW",
            19.78,
            314,
            None,
        ),
    ],
)
def test_each_boards_line_gives_its_total_power(prefix, line, watts, gpu_mhz, celsius):
    reading = tegrastats.parse(f"{prefix} {line}")
    assert (reading.watts, reading.gpu_mhz, reading.celsius) == (pytest.approx(watts), gpu_mhz, celsius)
    assert reading.cpu_mhz == (153 if prefix else None)


def test_a_user_sees_no_gpu_clock_in_any_recorded_line_and_sysfs_gives_it():
    for label, line in recorded_tegrastats().items():
        reading = tegrastats.parse(line)
        assert 15 < reading.celsius < 70 and reading.cpu_mhz
        assert (reading.watts is None) is (label in ("TX1-user", "TX1-root", "Orin-user"))
        if label.endswith("-user"):
            assert (reading.gpu_mhz, tegrastats.parse(f"{line} GPU_HZ 921600000").gpu_mhz) == (None, 921.6)


@given(st.integers(0, 200))
def test_a_line_cut_anywhere_never_raises(length):
    reading = tegrastats.parse(f"{START} GR3D_FREQ 63%@[621] gpu@-53.343C VDD_IN 12479mW/12479mW"[:length])
    assert reading is None or reading.watts in (None, 12.479)


@pytest.mark.parametrize(
    ("clocks", "loads", "throttled"),
    [
        ([300, 900, 900], [1, 1, 1], False),
        ([900, 900, 600], [1, 1, 1], True),
        ([900, 300], [1, 0.1], False),
        ([None], [1], None),
    ],
)
def test_throttling_is_a_busy_gpu_losing_clock(clocks, loads, throttled):
    readings = [Reading(gpu_mhz=mhz, gpu_load=load) for mhz, load in zip(clocks, loads, strict=True)]
    assert summarise(readings, "", 1, None).throttled is throttled


def test_drift_is_warned_of():
    assert time_warnings(np.full(100, 5.0)) == []
    assert "drifted" in time_warnings(np.linspace(5, 7, 100))[0]


@pytest.mark.parametrize(
    ("banner", "version"), [("8201", "8.2.1"), ("8601", "8.6.1"), ("100300", "10.3.0"), ("101602", "10.16.2")]
)
def test_trtexecs_banner(banner, version):
    found = TensorRT.from_banner(f"&&&& RUNNING TensorRT.trtexec [TensorRT v{banner}] [b5] # trtexec --help")
    assert (found.version, found.banner_number) == (version, banner)


def test_the_floor_is_labelled_as_one(cli, shipped_onnx):
    floor = cli("info", shipped_onnx, "--device", "nano", "--json").json["floor"]
    assert floor["floor_ms"] == {
        "fp32": pytest.approx(2 * 1.283 / 0.24, abs=0.01),
        "fp16": pytest.approx(2 * 1.283 / 0.47, abs=0.01),
    }
    shown = cli("info", shipped_onnx, "--device", "1080ti").out
    assert "not a measurement" in shown and "FP16 will not help" in shown
