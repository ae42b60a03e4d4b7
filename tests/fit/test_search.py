import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgedet import EdgedetError
from edgedet.data.reader import read_dataset
from edgedet.fit.candidates import Candidate, list_candidates
from edgedet.fit.search import MOST_TIMED, search

RANKED = sorted(
    (
        Candidate(
            model=model, untrained="", size_wh=(side, side), precision="int8", macs=cost * side**2, promise=gain * side
        )
        for model, cost, gain in (("small", 4000, 1), ("large", 7000, 1.1))
        for side in range(96, 641, 32)
    ),
    key=lambda each: -each.promise,
)


def device(overhead_ms, ms_per_giga):
    def measure(candidate):
        ms = overhead_ms + ms_per_giga * candidate.macs / 1e9
        return candidate.replace(p50_ms=ms, p90_ms=ms)

    return measure


@given(st.floats(0, 1), st.floats(2, 20), st.floats(2, 60))
def test_a_few_timings_find_nearly_the_best_within_the_budget(overhead_ms, ms_per_giga, max_ms):
    measure = device(overhead_ms, ms_per_giga)
    chosen, timed = search(RANKED, max_ms, measure)
    best = max(each.promise for each in map(measure, RANKED) if each.p90_ms <= 0.85 * max_ms)
    assert chosen.p90_ms <= max_ms and len(timed) <= MOST_TIMED and chosen.promise >= 0.8 * best


def test_a_loose_budget_takes_one_timing():
    chosen, timed = search(RANKED, 1000, device(1, 10))
    assert (chosen.model, chosen.size_wh, len(timed)) == ("large", (640, 640), 1)


def test_when_nothing_fits_the_fastest_is_named():
    with pytest.raises(EdgedetError, match=r"within 1 ms.*small at 96x96 in INT8, takes 1\.37 ms"):
        search(RANKED, 1, device(1, 10))


def test_candidates_keep_the_images_shape_and_the_datas_classes(squares):
    dataset = read_dataset(squares)
    ranked = list_candidates(["edgedet-n-voc"], ["fp16", "int8"], dataset, dataset.splits["train"], (), 8, 5e11)
    assert (ranked[0].precision, ranked[0].promise, ranked[-1].precision) == ("fp16", 1, "int8")
    assert all(1.1 < each.size_wh[0] / each.size_wh[1] < 1.7 and "classes=2," in each.untrained for each in ranked)
    assert ranked[-1].size_wh == (128, 96) and ranked[0].macs > 5 * ranked[-1].macs
