from hypothesis import given
from hypothesis import strategies as st

from aps5conv.api import nearest_indexes

SORTED = st.lists(st.integers(0, 30)).map(sorted)


@given(SORTED, SORTED)
def test_nearest_indexes_are_the_last_start_at_or_below_each_address(starts, addresses):
    below = ([index for index, start in enumerate(starts) if start <= address] for address in addresses)
    assert list(nearest_indexes(starts, addresses)) == sorted({indexes[-1] for indexes in below if indexes})
