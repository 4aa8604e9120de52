import click

from . import (
    archives,
    broad,
    content,
    endless,
    filters,
    kills,
    migration,
    model,
    parts,
    rendering,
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
    rendering.rendering,
    rendering.render_auto,
    rendering.render_memory,
    endless.endless,
    endless.near_duplicates,
    filters.filters,
    shared.shared,
    parts.parts,
    archives.archives,
]
click.Group(commands=commands)(prog_name="scripts/benchmark")
