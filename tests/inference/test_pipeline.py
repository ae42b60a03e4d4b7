from concurrent.futures import ThreadPoolExecutor

from edgedet import Detector
from tests.support import PHOTOS, assert_same_boxes


def test_each_thread_prepares_all_its_frames_in_one_buffer(quick_onnx, monkeypatch):
    detect, batches = Detector(quick_onnx, score=0.05), []
    run = detect.backend.run_batch
    monkeypatch.setattr(detect.backend, "run_batch", lambda pixels, score: batches.append(pixels) or run(pixels, score))
    cat, _, again = detect([PHOTOS["cat"], PHOTOS["astronaut"], PHOTOS["cat"]])
    with ThreadPoolExecutor(1) as pool:
        pool.submit(detect, PHOTOS["cat"]).result()
    first, second, third, of_other_thread = (each.ctypes.data for each in batches)
    assert first == second == third != of_other_thread
    assert len(cat)
    assert_same_boxes(cat, again)
