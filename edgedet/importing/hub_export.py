"""Loads a detector of transformers, traces it to ONNX, and runs its own pipeline to check against."""

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
import transformers

from edgedet.backends.base import Candidates
from edgedet.errors import EdgedetError
from edgedet.graph.opsets import NEWEST_LOWERED
from edgedet.importing.statements import Statements, in_order, with_processor
from edgedet.spec import ModelSpec

_LOCAL: dict[str, Any] = {"local_files_only": True, "trust_remote_code": False}
_OUTPUTS = ("logits", "pred_boxes")


class _Heads(torch.nn.Module):
    def __init__(self, network: torch.nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, pixel_values: torch.Tensor) -> tuple[torch.Tensor, ...]:
        outputs = self.network(pixel_values=pixel_values)
        return tuple(outputs[name] for name in _OUTPUTS)


class _OrderedTies(torch.overrides.TorchFunctionMode):
    """Make topk take the first of equal values, as ONNX does. Queries whose scores tie would differ otherwise."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return (_stable_topk if func in (torch.topk, torch.Tensor.topk) else func)(*args, **(kwargs or {}))


def _stable_topk(values: torch.Tensor, k: int, dim: int = -1, largest: bool = True, **others: Any) -> Any:
    dim = others.get("axis", dim)
    ordered = values.sort(dim=dim, descending=largest, stable=True)
    return torch.return_types.topk((ordered.values.narrow(dim, 0, k), ordered.indices.narrow(dim, 0, k)))


class HubModel:
    def __init__(self, folder: Path, name: str) -> None:
        self._name = name
        with self._calling("loaded"):
            self._processor = transformers.AutoImageProcessor.from_pretrained(folder, **_LOCAL)
            config = transformers.AutoConfig.from_pretrained(folder, **_LOCAL)
            config.disable_custom_kernels = True  # they are downloaded code, and cannot be traced
            network, loading = transformers.AutoModelForObjectDetection.from_pretrained(
                folder,
                config=config,
                use_safetensors=True,
                attn_implementation="eager",
                dtype=torch.float32,
                output_loading_info=True,
                **_LOCAL,
            )
            classes = Statements(in_order(config.id2label), layouts=("detr",))
            self.stated = with_processor(classes, self._processor.to_dict())
        if missing := sorted(loading["missing_keys"]):
            raise EdgedetError(f"{name} lacks {len(missing)} of a detector's weights, such as {missing[0]}.")
        self._network = network.eval().requires_grad_(False)

    def export(self, size_wh: tuple[int, int] | None) -> onnx.ModelProto:
        """At this size, or else at the one that its image processor states."""
        if not (size_wh := size_wh or self.stated.size_wh):
            raise EdgedetError(f"{self._name} does not state an input size. Give --size WxH.")
        file, example = io.BytesIO(), torch.zeros(1, 3, size_wh[1], size_wh[0])
        with self._calling(f"exported at {size_wh[0]}x{size_wh[1]}"):
            torch.onnx.export(
                _Heads(self._network).eval(),
                (example,),
                file,  # type: ignore[arg-type]
                input_names=["pixel_values"],
                output_names=_OUTPUTS,
                opset_version=NEWEST_LOWERED,
                dynamo=False,
            )
        return onnx.load_model_from_string(file.getvalue())

    def detect(self, frames: Sequence[np.ndarray], spec: ModelSpec) -> list[Candidates]:
        """What the model's own image processor, network and post-processing find in frames of the input's size."""
        found = []
        with self._calling("run"), torch.inference_mode(), _OrderedTies():
            for (bgr,) in frames:
                inputs = self._processor(images=bgr[..., ::-1].copy(), do_resize=False, return_tensors="pt")
                (result,) = self._processor.post_process_object_detection(
                    self._network(**inputs), threshold=0, target_sizes=[spec.input_wh[::-1]]
                )
                order = result["scores"].argsort(descending=True)
                xyxy, scores, labels = (result[key][order].numpy() for key in ("boxes", "scores", "labels"))
                # It may list a box once for each class, and edgedet keeps the best.
                firsts = np.sort(np.unique(xyxy, axis=0, return_index=True)[1])
                found.append(Candidates(xyxy[firsts], scores[firsts], labels[firsts].astype(np.int32)))
        return found

    @contextmanager
    def _calling(self, action: str) -> Iterator[None]:
        """Keep the libraries' notes about tracing quiet, and name the model in their errors."""
        verbosity = transformers.logging.get_verbosity()
        transformers.logging.set_verbosity_error()
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                yield
        except Exception as error:  # they raise every kind for a model that they do not take
            cause = str(error).partition("\n")[0]
            raise EdgedetError(f"{self._name} cannot be {action} as a detector of transformers: {cause}") from error
        finally:
            transformers.logging.set_verbosity(verbosity)
