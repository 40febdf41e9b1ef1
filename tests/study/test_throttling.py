from hypothesis import given
from hypothesis import strategies as st

from reads2de.study.throttling import plan_download_slots


@given(run_count=st.integers(0, 30), max_on_disk=st.integers(1, 8))
def test_slots_limit_the_runs_on_disk(run_count, max_on_disk):
    slots = plan_download_slots([], [f"SRR{index}" for index in range(run_count)], max_on_disk)
    awaited = [run for run in slots.values() if run]
    assert len(slots) == run_count
    assert len(slots) - len(awaited) == min(run_count, max_on_disk)
    assert len(set(awaited)) == len(awaited)  # each counted run frees one slot


def test_downloaded_runs_occupy_slots():
    assert plan_download_slots(["SRR3"], ["SRR1", "SRR2"], 2) == {"SRR1": None, "SRR2": "SRR3"}
