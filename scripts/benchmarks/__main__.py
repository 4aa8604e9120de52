import click

from . import (
    archives,
    asking,
    broad,
    checks,
    content,
    endless,
    filters,
    kills,
    migration,
    model,
    nightly,
    parts,
    rendering,
    report,
    scale,
    scraping,
    shared,
    speed,
    web,
)

commands = [
    speed.speed,
    speed.replay,
    speed.start,
    speed.transports,
    web.web,
    broad.polite,
    broad.hosts,
    scale.scale,
    scale.answers,
    report.report,
    checks.markdown,
    checks.redirects,
    asking.search,
    asking.get,
    asking.mcp,
    kills.kills,
    model.model,
    migration.migration,
    scraping.scraping,
    content.content,
    nightly.nightly,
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
HELP = """The measurements in docs/benchmarks.md.

They need these Debian packages: nginx wget wget2 python3.11-doc postgresql-doc-15 redis-server iproute2
chromium chromium-headless-shell mediawiki php-cli php-sqlite3. `shared` also needs Kvrocks, and `markdown`
lychee. The Python peers are installed in .venv-peers. `speed`, `web` and `scale` take --beside FOLDER, which
measures another checkout in the same run.
"""
click.Group(commands=commands, help=HELP)(prog_name="scripts/benchmark")
