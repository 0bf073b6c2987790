"""A bad action in a labelled batch is named by its label."""

import pandas as pd
import pytest

from ts_gym.actions.arms import Arms, LabelledArms


@pytest.mark.parametrize("arms", [Arms(3), LabelledArms([0, 1, 2])])
@pytest.mark.parametrize("bad", [7, "x"])
@pytest.mark.parametrize("index", [[10, 20, 30], [2, 1, 0], ["ann", "bob", "cy"]])
def test_a_series_names_the_row_by_its_index(arms, bad, index):
    with pytest.raises(ValueError, match=f"action in row {index[2]!r} must be .* got {bad!r}"):
        arms.to_choices(pd.Series([0, 1, bad], index), 3)
