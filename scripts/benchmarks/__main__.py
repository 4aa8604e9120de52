import click

from . import broad, filters, kills, scale, shared, speed

commands = [speed.speed, speed.start, broad.polite, broad.hosts, scale.scale, scale.answers, kills.kills]
click.Group(commands=[*commands, filters.filters, shared.shared])(prog_name="scripts/benchmark")
