import click

from . import (
    archives,
    broad,
    content,
    filters,
    kills,
    migration,
    model,
    report,
    scale,
    scraping,
    shared,
    speed,
)

commands = [
    speed.speed,
    speed.start,
    broad.polite,
    broad.hosts,
    scale.scale,
    scale.answers,
    report.report,
    kills.kills,
    model.model,
    migration.migration,
    scraping.scraping,
    content.content,
    filters.filters,
    shared.shared,
    archives.archives,
]
click.Group(commands=commands)(prog_name="scripts/benchmark")
