"""A few seeds of the model test. The benchmark `model` runs a long campaign."""

import pytest
from modelling.faults import check_faults, check_wall
from modelling.replays import check_replay
from modelling.scrapes import check_scrape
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


def test_an_asset_that_redirects_is_fetched_though_its_link_has_become_too_deep(tmp_path):
    check_sequence(8160, tmp_path, ["content"])


def test_parts_that_were_narrowed_meet_no_wall(tmp_path):
    check_sequence(8086, tmp_path, ["content", "parts"])


@pytest.mark.parametrize("check", [check_sequence, check_wall, check_replay])
def test_a_mirror_follows_the_records(check, tmp_path):
    check(5, tmp_path, ["mirror"])


@pytest.mark.parametrize(
    ("seed", "features"),
    [
        (1, ""),
        (4, ""),
        (7, ""),
        (8, ""),
        (11, ""),
        (13, "audit content"),
        (15, ""),
        (19, ""),
        (20, "warc"),
        (8124, "warc content audit"),
    ],
)
def test_a_crawl_with_no_gap_has_the_result_of_a_site_with_no_faults(seed, features, tmp_path):
    check_faults(seed, tmp_path, features.split())


@pytest.mark.parametrize(("seed", "features"), [(3, ""), (6, ""), (8, "audit"), (11, "content")])
def test_a_refresh_that_meets_a_wall_keeps_the_last_good_crawl(seed, features, tmp_path):
    check_wall(seed, tmp_path, features.split())


@pytest.mark.parametrize(
    ("seed", "features"),
    [*((seed, "") for seed in range(6)), (6, "warc"), (7, "render"), (8, "parts"), (9, "audit")],
)
def test_any_sequence_of_questions_and_stops_ends_as_a_fresh_crawl_does(seed, features, tmp_path):
    check_replay(seed, tmp_path, features.split())


@pytest.mark.parametrize(("seed", "features"), [(0, ""), (3, ""), (5, "warc")])
def test_each_item_is_stored_once_through_retries_logins_failures_and_replays(seed, features, tmp_path):
    check_scrape(seed, tmp_path, features.split())
