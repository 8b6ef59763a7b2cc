import numpy as np

from safari.scoring.rows import Rows


def test_columns_come_back_as_they_went_in_across_packed_blocks():
    steps = np.arange(9000, dtype=np.float32)
    table = np.column_stack([steps, steps // 700, np.where(steps < 5000, np.nan, 1)]).astype(np.float32)
    rows = Rows(3)
    for row in table.tolist():
        rows.add(row)
    assert len(rows) == len(table)
    np.testing.assert_array_equal(rows.last(), table[-1])
    np.testing.assert_array_equal(np.column_stack([rows.column(place) for place in range(3)]), table)
