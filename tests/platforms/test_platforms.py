"""edgedet under other Pythons and on other CPUs, which `.ci/install-platforms` and QEMU provide."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from edgedet.export.api import export
from tests.doubles.board import ROOT
from tests.streams.clips import cats, encode
from tests.support import skip_outside_ci

ARM_LIBRARIES = Path("/usr/aarch64-linux-gnu/lib")
# QEMU's name for the core, its part number, its features beyond a Pi 4's, and the cores that are online and present.
ARM_CPUS = {
    "agx-orin": ("cortex-a76", "0xd42", "atomics fphp asimdhp asimdrdm asimddp", 8, 12),
    "pi-4": ("cortex-a72", "0xd08", "", 4, 4),
}
# Between them, these use each dependency that a first run does not.
AT_THE_LOWER_BOUNDS = (
    "backends/test_tensorrt.py::test_bench_on_a_desktop_gpu_has_cuda_events_and_nvml_energy",
    "cli/test_terminal.py::test_a_commands_help_is_plain_and_has_an_example[bundle]",
    "data/test_formats.py",
    "data/test_images.py",
    "nets/test_networks.py::test_the_backbone_computes_what_timms_does_on_normalised_rgb",
    "reports/test_reports.py::test_saved_runs_merge_and_names_stay_text",
    "streams/test_video.py::test_a_sound_file_gives_every_frame_at_its_time",
    "train/test_run.py::test_it_says_what_it_chose_and_what_to_run_next",
)


@pytest.fixture(scope="module")
def platforms():
    if "EDGEDET_PLATFORMS" not in os.environ:
        skip_outside_ci("EDGEDET_PLATFORMS does not name the folder that .ci/install-platforms fills")
    return Path(os.environ["EDGEDET_PLATFORMS"]).resolve(strict=True)


@pytest.fixture
def environment(tmp_path):
    """The source tree as an installed package, an empty cache, and a place for Python's compiled files."""
    shutil.copytree(ROOT / "edgedet", tmp_path / "site/edgedet", ignore=shutil.ignore_patterns("__pycache__"))
    (tmp_path / "site/edgedet/models").symlink_to(ROOT / "models")
    (tmp_path / "site/tests").symlink_to(ROOT / "tests")
    return {**os.environ, "PYTHONPATH": str(tmp_path / "site"), "XDG_CACHE_HOME": str(tmp_path / "cache")}


def first_run(python, environment, *for_gpu):
    encode(Path("clip.mp4"), cats(2))
    command = [*python, "-m", "tests.platforms.first_run", "clip.mp4", *for_gpu]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    outcome = json.loads(done.stdout.splitlines()[-1])
    assert "INT8" in outcome["findings"]["CPU"]["detail"] and '"cat"' in outcome["photo"]
    assert len(outcome["frames"]) == 2 and all('"cat"' in frame for frame in outcome["frames"])
    assert list(Path("drawn").glob("clip.*"))
    return outcome


def arm_python(platforms, name):
    """QEMU reads the files under its -L folder in place of the real ones."""
    core, part, features, online, present = ARM_CPUS[name]
    (root := Path(name).resolve()).mkdir()
    (root / "lib").symlink_to(ARM_LIBRARIES)
    described = (
        f"Features\t: fp asimd crc32 cpuid {features}\nCPU implementer\t: 0x41\nCPU architecture: 8\n"
        f"CPU variant\t: 0x0\nCPU part\t: {part}\nCPU revision\t: 1\n\n"
    )
    files = {
        "proc/cpuinfo": "".join(f"processor\t: {number}\n{described}" for number in range(online)),
        "sys/devices/system/cpu/online": f"0-{online - 1}\n",
        "sys/devices/system/cpu/present": f"0-{present - 1}\n",
        "sys/devices/system/cpu/possible": f"0-{present - 1}\n",
    }
    for path, content in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(content)
    libraries = f"LD_LIBRARY_PATH={platforms}/arm/lib"
    return ["qemu-aarch64-static", "-cpu", core, "-L", root, "-E", libraries, platforms / "arm/bin/python"]


def test_a_stock_agx_orin_builds_checks_times_and_runs_with_cores_offline(platforms, environment, tensorrt_api):
    small = export("edgedet-n-voc", "small.onnx", size=96).path
    outcome = first_run(arm_python(platforms, "agx-orin"), environment, small, tensorrt_api)
    assert re.fullmatch(r"3\.10\.\d+ on Linux aarch64", outcome["findings"]["Python"]["detail"])
    assert "detections agree" in outcome["built"]["checked_on_gpu"]
    assert (outcome["timed"]["backend"], outcome["timed"]["precision"]) == ("tensorrt", "fp16")


def test_a_pi_4_runs(platforms, environment):
    assert "aarch64" in first_run(arm_python(platforms, "pi-4"), environment)["findings"]["Python"]["detail"]


def test_the_lower_bounds_run_on_an_x86_cpu_without_vnni(platforms, environment):
    has_vnni = "vnni" in Path("/proc/cpuinfo").read_text()
    emulator = ["qemu-x86_64-static", "-cpu", "Haswell"] if has_vnni else []
    assert not first_run([*emulator, platforms / "lowest/bin/python"], environment)["int8_is_exact"]


def test_a_subset_of_the_tests_passes_at_the_lower_bounds(platforms, environment):
    tests = [f"{ROOT}/tests/{name}" for name in AT_THE_LOWER_BOUNDS]
    command = [platforms / "lowest/bin/python", "-m", "pytest", "-q", "-p", "no:cacheprovider", "-o", "pythonpath="]
    command += ["--basetemp=inner", "--tb=short", "-k", "not uint32"]  # that OpenCV cannot write such a file to test on
    done = subprocess.run([*command, *tests], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
