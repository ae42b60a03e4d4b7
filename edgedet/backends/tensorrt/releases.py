"""How TensorRT's releases differ. Nothing else in edgedet looks at a version number.

This file also runs on a board, on Python 3.6.
"""

import re
from importlib import import_module
from types import ModuleType
from typing import List, NamedTuple, Optional, Tuple

from edgedet import install
from edgedet.errors import EdgedetError

STANDARD, RTX = "tensorrt", "tensorrt-rtx"
_MODULES = {STANDARD: "tensorrt", RTX: "tensorrt_rtx_bindings"}

_SYSTEM_PYTHON = (
    "JetPack installs it for the system's Python only, so a venv must see the system's packages. If that Python is "
    "3.6 or 3.8 (JetPack 4 and 5), work from a laptop with --host or `edgedet bundle`. "
)

DIALECT_CHANGES = ((8, 5), (8, 6), (10, 0), (11, 0))
"""From each of these releases to the next, one graph will do."""

# What 8.2's ONNX parser takes.
_OPERATORS_OF_8 = frozenset(
    """Abs Acos Acosh Add And ArgMax ArgMin Asin Asinh Atan Atanh AveragePool BatchNormalization Cast Ceil Celu Clip
    Concat Constant ConstantOfShape Conv ConvTranspose Cos Cosh CumSum DepthToSpace DequantizeLinear Div Dropout
    Einsum Elu Equal Erf Exp Expand EyeLike Flatten Floor GRU Gather GatherElements GatherND Gemm GlobalAveragePool
    GlobalLpPool GlobalMaxPool Greater GreaterOrEqual HardSigmoid Identity If InstanceNormalization IsNaN LRN LSTM
    LeakyRelu Less LessOrEqual Log LogSoftmax Loop LpNormalization LpPool MatMul Max MaxPool Mean Min Mul Neg Not Or
    PRelu Pad Pow QuantizeLinear RNN Range Reciprocal ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax
    ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare Relu Reshape Resize Round Scan ScatterElements ScatterND
    Selu Shape Sigmoid Sign Sin Sinh Size Slice Softmax Softplus Softsign SpaceToDepth Split Sqrt Squeeze Sub Sum Tan
    Tanh ThresholdedRelu Tile TopK Transpose Unsqueeze Where""".split()  # noqa: SIM905
)
_ADDED_OPERATORS = {
    (8, 5): ("GridSample", "HardSwish", "Mod", "NonMaxSuppression", "NonZero", "OneHot", "RoiAlign", "Trilu", "Xor"),
    (8, 6): ("IsInf", "LayerNormalization"),
}


class TensorRT(NamedTuple):
    release: Tuple[int, ...]
    runtime: str = STANDARD

    @classmethod
    def named(cls, version: str, runtime: str = STANDARD) -> "TensorRT":
        return cls(tuple(map(int, re.findall(r"\d+", version)[:3])), runtime)

    @classmethod
    def from_banner(cls, text: str) -> "Optional[TensorRT]":
        """trtexec prints 8.5.2 as v8502, and 10.3.0 as v100300."""
        found = re.search(r"TensorRT v(?:(\d\d)(\d\d)|(\d)(\d))(\d\d)\b", text)
        return cls(tuple(int(part) for part in found.groups() if part)) if found else None

    @property
    def version(self) -> str:
        return ".".join(map(str, self.release))

    @property
    def banner_number(self) -> str:
        major, minor, patch = self.release
        return f"{major}{minor:0{2 if major >= 10 else 1}}{patch:02}"

    def __str__(self) -> str:
        return f"{'TensorRT-RTX' if self.runtime == RTX else 'TensorRT'} {self.version}"

    def _since(self, *release: int) -> bool:
        return self.runtime == RTX or self.release >= release

    @property
    def is_supported(self) -> bool:
        return self._since(8, 2)

    def supports(self, sm: Optional[str]) -> bool:
        """10 dropped Pascal."""
        return not (self._since(10) and sm and float(sm) < 7)

    @property
    def builds_in_python(self) -> bool:
        return self._since(8, 6)

    @property
    def is_typed(self) -> bool:
        """Precision is stated in the graph, and not by builder flags."""
        return self._since(11)

    @property
    def needs_explicit_batch(self) -> bool:
        return not self._since(10)

    @property
    def reports_progress(self) -> bool:
        return self._since(10)

    @property
    def has_timing_cache(self) -> bool:
        return self.runtime != RTX  # it times no kernels when it builds

    @property
    def takes_uint8(self) -> bool:
        return self._since(8, 5)

    @property
    def has_int64(self) -> bool:
        """Before, the parser narrows it to 32 bits."""
        return self._since(10)

    @property
    def pins_layers(self) -> bool:
        """trtexec has --layerPrecisions."""
        return self._since(8, 4)

    @property
    def has_dla(self) -> bool:
        return self.runtime != RTX and (not self._since(10, 8) or self._since(11, 4, 1))

    @property
    def newest_opset(self) -> int:
        return 20 if self._since(10) else 17 if self._since(8, 5) else 13

    @property
    def largest_top_k(self) -> int:
        return 3840 if self._since(8, 5) else 1024

    def has_operator(self, name: str) -> bool:
        """From 10 on the parser is left to judge, but for one operator that it takes and RTX cannot build."""
        if self._since(10):
            return not (self.runtime == RTX and name == "NonMaxSuppression")
        return name in _OPERATORS_OF_8 or any(
            self._since(*at) and name in added for at, added in _ADDED_OPERATORS.items()
        )

    def trtexec_build_flags(self, workspace_mib: int) -> List[str]:
        workspace = f"--memPoolSize=workspace:{workspace_mib}" if self._since(8, 4) else f"--workspace={workspace_mib}"
        return [workspace, "--skipInference" if self._since(8, 6) else "--buildOnly"]

    @property
    def trtexec_run_flags(self) -> List[str]:
        """With copies to and from the GPU, and as a CUDA graph."""
        return ["--includeDataTransfers"] if self._since(11) else ["--useCudaGraph", "--useSpinWait"]

    @property
    def exports_warm_up(self) -> bool:
        return not self._since(8, 5)


def import_tensorrt(
    runtime: str = STANDARD, *, is_jetson: bool = False, sm: Optional[str] = None
) -> Tuple[ModuleType, TensorRT]:
    """The machine's kind and architecture choose the advice that an error gives."""
    try:
        module = import_module(_MODULES[runtime])
    except ImportError as error:
        if runtime == RTX:
            advice = f"Install it from a clone of edgedet:{install.shown(install.extra('rtx'))}"
            raise EdgedetError(f"TensorRT-RTX cannot be imported ({error}). {advice}") from error
        if is_jetson:
            raise EdgedetError(import_advice(error, f"{install.JETPACK}\n{install.VENV}", _SYSTEM_PYTHON)) from error
        is_too_old = not TensorRT((10,)).supports(sm)
        raise EdgedetError(
            import_advice(error, install.TENSORRT_FOR_PASCAL if is_too_old else install.TENSORRT)
        ) from error
    return module, TensorRT.named(module.__version__, runtime)


def import_advice(cause: object, commands: str, note: str = "") -> str:
    """Why TensorRT cannot be imported, and what mends it: `commands`, unless the cause is a known one."""
    if "libnvdla_compiler" in str(cause):
        commands, note = install.DLA_COMPILER, ""
    elif "libcudnn.so.8" in str(cause) and commands == install.TENSORRT:
        commands = install.TENSORRT_FOR_PASCAL
    return f"TensorRT cannot be imported ({cause}). {note}To install it:{install.shown(commands)}"
