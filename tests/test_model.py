import pytest
from modelling.sequences import check_sequence


# In 1214, a link that waits to be sampled is fetched as an asset. In 1751, a fetched page becomes a seed.
@pytest.mark.parametrize("seed", [*range(12), 1214, 1751])
def test_any_sequence_of_settings_and_stops_ends_as_the_model_does(seed, tmp_path):
    check_sequence(seed, tmp_path)


@pytest.mark.parametrize(
    ("seed", "features"),
    [(16, "warc"), (31, "warc content"), (9, "render content warc"), (2, "audit content"), (1, "parts")],
)
def test_so_does_one_with_features(seed, features, tmp_path):
    check_sequence(seed, tmp_path, features.split())
