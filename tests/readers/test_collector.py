"""Pausing the cycle collector leaves it as the caller had it."""

import gc
import weakref

from safari.readers.collector import collector_paused


class Node:
    pass


def test_a_cycle_made_beside_a_long_run_is_still_collected():
    with collector_paused():
        steps = [[] for _ in range(150_000)]
        node = Node()
        node.itself, alive = node, weakref.ref(node)
        del node
    assert gc.isenabled() and gc.get_count()[0] < len(steps)
    gc.collect()
    assert alive() is None


def test_a_caller_s_frozen_objects_stay_frozen():
    gc.freeze()
    try:
        with collector_paused():
            steps = [[] for _ in range(150_000)]
        assert gc.get_freeze_count() > 0 and gc.is_tracked(steps)
    finally:
        gc.unfreeze()
