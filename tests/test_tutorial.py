"""The tutorial's commands, on the built-in site, print what the tutorial shows."""

import os
import re
import subprocess
import sys
from pathlib import Path

from driving import ROOT, Command
from sites import until

A_PAGE_IS_STORED = "until crawler export urls 2>/dev/null | grep -q guide; do sleep 0.2; done"


def test_the_tutorial():
    server = Command("demo", "--serve", 0)
    try:
        port = until(lambda: re.search(r"localhost:(\d+)", server.err))[1]
        text = (ROOT / "docs/tutorial.md").read_text("utf-8").replace("8000", port)
        steps = re.findall(r"```sh\n(.*?)```\n\n(?:```text\n(.*?)```)?", text, re.DOTALL)
        assert len(steps) == 6
        for commands, shown in steps:
            before = server.err
            printed = run(commands.replace("sleep 5", A_PAGE_IS_STORED))
            assert [line for line in shown.splitlines() if line.split(" This run")[0] not in printed] == []
            assert "--extract" not in commands or server.err == before
    finally:
        server.destroy()
    assert "fields.heading" in Path("pages.csv").read_text("utf-8")
    assert Path(f"crawls/localhost-{port}/report.html").exists()


def run(commands):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return subprocess.check_output(
        ["bash", "-ec", commands],
        env=os.environ | {"PATH": path},
        stderr=subprocess.STDOUT,
        text=True,
        timeout=120,
    )
