"""The report: one self-contained HTML file. Text from sites is escaped, and only our own script may run."""

import base64
import hashlib
import shlex
from itertools import islice
from pathlib import Path

import jinja2

from ... import __version__, messages
from ...store.folder import StateFolder
from ..stats import gather
from ..why import REMEDIES
from . import charts
from .tables import tables_of

_HERE = Path(__file__).parent


def render(folder: StateFolder) -> str:
    with folder.reading() as store:
        figures = gather(folder, store)
        tables = tables_of(folder, store, figures)
        sites = store.sites.first(3)
        progress = charts.progress(store, figures["seconds"])
        times = charts.response_times(store.counts("ms"))
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_HERE),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": "{:,}".format, "size": messages.size, "duration": messages.duration}
    environment.filters |= {"rate": messages.rate, "plain": messages.plain, "counted": messages.count}
    script = (_HERE / "report.js").read_text("utf-8")
    return environment.get_template("report.html").render(
        name=f"{sites[0]} and others" if len(sites) > 2 else " and ".join(sites) or folder.path.name,
        state_flag=f"--state {shlex.quote(str(folder.path))}",
        figures=figures,
        tables=tables,
        progress=progress,
        statuses=charts.statuses(figures),
        depths=charts.depths(figures["by_depth"]),
        times=times,
        skips=charts.bars(figures["skipped"]),
        workers=charts.bars(dict(islice(figures["by_worker"].items(), 50))),
        memory=charts.memory(figures["filter"]),
        remedies=REMEDIES,
        version=__version__,
        style=(_HERE / "report.css").read_text("utf-8"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
