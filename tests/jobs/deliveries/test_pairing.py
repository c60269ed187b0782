from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from footfall_jobs.lake.deliveries.pairing import HashedRows

# A row's tens are its visitor and time.
ROWS = st.lists(st.sampled_from([10, 11, 12, 20, 21, 30]), max_size=12)


def hashed(rows):
    values = np.array(rows, np.uint64)
    return HashedRows(values, values, values // 10, values // 10, values)


@given(ROWS, ROWS)
def test_rows_pair_as_multisets_do_and_equal_ones_first(ours, theirs):
    is_equal, is_paired = hashed(ours).paired_with(hashed(theirs))
    assert Counter(np.compress(is_equal, ours)) == Counter(ours) & Counter(theirs)
    our_keys, their_keys = ([row // 10 for row in rows] for rows in (ours, theirs))
    assert Counter(np.compress(is_paired, our_keys)) == Counter(our_keys) & Counter(their_keys)
    assert is_paired[is_equal].all()
