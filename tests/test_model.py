import pytest
from modelling import check_sequence


@pytest.mark.parametrize("seed", range(24))
def test_any_sequence_of_settings_and_stops_ends_as_the_model_does(seed, tmp_path):
    check_sequence(seed, tmp_path)
