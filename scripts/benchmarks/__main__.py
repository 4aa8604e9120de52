import click

from . import broad, filters, kills, model, scale, shared, speed

commands = [
    speed.speed,
    speed.start,
    broad.polite,
    broad.hosts,
    scale.scale,
    scale.answers,
    kills.kills,
    model.model,
    filters.filters,
    shared.shared,
]
click.Group(commands=commands)(prog_name="scripts/benchmark")
