import pytest
from modelling import check_sequence


# In 1214, a link that waits to be sampled is fetched as an asset. In 1751, a fetched page becomes a seed.
@pytest.mark.parametrize("seed", [*range(24), 1214, 1751])
def test_any_sequence_of_settings_and_stops_ends_as_the_model_does(seed, tmp_path):
    check_sequence(seed, tmp_path)
