"""What a series of timed runs comes to. This file also runs on a board, on Python 3.6."""

from datetime import datetime, timezone
from typing import Any, Dict, List, Mapping, Optional

import numpy as np

WHOLE_FRAME = "a decoded image to final boxes (resize, network, NMS); not capture, decoding, drawing or warm-up"

_DRIFT = 0.1
_NOISY_P90 = 1.25


def whole_ms(stages_ms: Mapping[str, Any]) -> np.ndarray:
    return np.sum(list(stages_ms.values()), axis=0)


def time_fields(stages_ms: Mapping[str, Any], gpu_ms: Optional[Any], batch: int) -> Dict[str, Any]:
    """The fields of a benchmark's `Result` that come from the time of each stage in each run."""
    whole = whole_ms(stages_ms)
    return {
        "measured_at": datetime.now(timezone.utc).isoformat(timespec="seconds"),
        "runs": len(whole),
        "percentiles_ms": np.percentile(whole, range(100)).round(4).tolist(),
        "latency_ms": _latency(whole),
        "stages_ms": {stage: _latency(column) for stage, column in stages_ms.items()},
        "gpu_ms": None if gpu_ms is None or np.isnan(gpu_ms).any() else _latency(gpu_ms),
        "fps": round(1000 * batch / float(whole.mean()), 2),
        "noisy": _is_noisy(whole),
    }


def time_warnings(whole: np.ndarray) -> List[str]:
    found = []
    quarter = len(whole) // 4
    if quarter >= 5:
        first, last = np.median(whole[:quarter]), np.median(whole[-quarter:])
        if abs(last / first - 1) > _DRIFT:
            found.append(
                f"Times drifted from {first:.2f} to {last:.2f} ms during the run: clocks or load were not steady."
            )
    if _is_noisy(whole):
        found.append("A noisy run: p90 is over a quarter above p50. Close other programs, and run it again.")
    return found


def _latency(times_ms: Any) -> Dict[str, float]:
    p50, p90, p99 = np.percentile(times_ms, [50, 90, 99]).round(4).tolist()
    return {"p50": p50, "p90": p90, "p99": p99, "mean": round(float(np.mean(times_ms)), 4)}


def _is_noisy(whole: np.ndarray) -> bool:
    return bool(np.percentile(whole, 90) > _NOISY_P90 * np.median(whole))
