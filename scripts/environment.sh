# Sourced by the other scripts. `prepare [EXTRAS]` makes .venv, or brings it up to date.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=${CRAWLER_VENV:-$root/.venv}
constraints=${CRAWLER_CONSTRAINTS:-$root/constraints.txt}

find_python() {
    for candidate in "${PYTHON:-python3}" python3.15 python3.14 python3.13 python3.12 python3.11; do
        if "$candidate" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            echo "$candidate"
            return
        fi
    done
    echo "error: bloom-crawler needs Python 3.11 or later; set PYTHON to one" >&2
    return 1
}

prepare() {
    local extras=${1:-cluster,http2,mcp,parquet,pdf,redis} python
    local stamp=$venv/installed-$extras wanted="$root $(cat "$root/pyproject.toml" "$constraints" | cksum)"
    [ -x "$venv/bin/python" ] && [ "$(cat "$stamp" 2>/dev/null)" = "$wanted" ] && return
    echo "Setting up $venv (once)..." >&2
    if ! "$venv/bin/python" -m pip --version >/dev/null 2>&1; then
        python=$(find_python)
        "$python" -m venv "$venv" >&2
    fi
    "$venv/bin/python" -m pip install --quiet --disable-pip-version-check --constraint "$constraints" \
        --editable "$root[$extras]" >&2 </dev/null
    "$venv/bin/python" -m compileall -q "$root/crawler" >&2
    echo "$wanted" >"$stamp"
}
