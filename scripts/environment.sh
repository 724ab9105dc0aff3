# Sourced by `demo` and `test`: makes .venv and installs distopt there, with the extras in $1.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cd "$root"

if [ ! -x .venv/bin/uv ]; then
    for python in ${PYTHON:-python3 python3.13 python3.12 python3.11} ""; do
        [ -n "$python" ] || { echo "distopt needs Python 3.11 or later; set PYTHON to one." >&2; exit 1; }
        if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then break; fi
    done
    "$python" -m venv .venv
    .venv/bin/python -m pip install --quiet --constraint constraints.txt uv
fi
unset PYTHONDONTWRITEBYTECODE  # Every actor would compile distopt afresh.
export VIRTUAL_ENV=$root/.venv PATH=$root/.venv/bin:$PATH
uv pip install --quiet --compile-bytecode --constraint constraints.txt --editable ".${1:+[$1]}"
