"""The commands that install what a GPU or a board needs. Errors and docs take them from here.

A command that names "." is run in a clone of edgedet. This file also runs on a board, on Python 3.6.
"""

JETPACK = "sudo apt install nvidia-jetpack"
JETSON_PYTHON = "sudo apt install python3-libnvinfer python3-opencv"
PILLOW = "sudo apt install python3-pil"
DLA_COMPILER = "sudo apt install nvidia-l4t-dla-compiler"
TEGRASTATS = "sudo apt install nvidia-l4t-tools"
VIDEO_GROUP = 'sudo usermod -aG video,render "$USER"'
SSH = "sudo apt install openssh-client"

VENV_FOLDER = "edgedet-venv"
VENV = f"""sudo apt install python3-venv
python3 -m venv --system-site-packages ~/{VENV_FOLDER}
. ~/{VENV_FOLDER}/bin/activate
pip install --upgrade pip"""

BASE = "pip install ."
CUDA_12 = 'pip install ".[cuda12]"'
CUDA_13 = 'pip install ".[cuda13]"'
TENSORRT = "pip install tensorrt"
# TensorRT 8.6 needs cuDNN 8, and would bring 9. Only its post release installs with today's pip.
TENSORRT_FOR_PASCAL = """pip install ".[cuda12]" "nvidia-cudnn-cu12<9"
pip install tensorrt==8.6.1.post1"""
MATCHING_TORCH = "pip install --force-reinstall torch torchvision"

# The CPU and GPU packages overwrite each other.
_WITHOUT_ONNXRUNTIME = "pip uninstall -y onnxruntime onnxruntime-gpu\n"
ONNXRUNTIME_GPU = _WITHOUT_ONNXRUNTIME + 'pip install "onnxruntime-gpu[cuda,cudnn]"'
ONNXRUNTIME_GPU_FOR_PASCAL = (
    _WITHOUT_ONNXRUNTIME + 'pip install "onnxruntime-gpu[cuda,cudnn]<1.27" "nvidia-cudnn-cu12<9.11"'
)
TENSORRT_FOR_ONNXRUNTIME = 'pip install "tensorrt<11"'
ONNXRUNTIME_FOR_OFFLINE_CORES = _WITHOUT_ONNXRUNTIME + BASE


def extra(name: str) -> str:
    return f'pip install ".[{name}]"'


def shown(commands: str) -> str:
    """The commands as the end of a message: indented, each on a line of its own."""
    return "".join(f"\n  {line}" for line in commands.splitlines())
