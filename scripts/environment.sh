# Sourced by the other scripts: `use_environment NAME PIP_ARGUMENT...` makes the virtual
# environment NAME in the checkout, installs into it, and puts it first on PATH.
cd "$(dirname "${BASH_SOURCE[0]}")/.."

use_environment() {
  local folder=$PWD/$1 python
  shift
  if [ ! -x "$folder/bin/pip" ]; then
    for python in ${PYTHON:-python3 python3.13 python3.12 python3.11} ""; do
      [ -n "$python" ] || { echo "Python 3.11 or newer is needed; set PYTHON to it" >&2; exit 1; }
      "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && break
    done
    "$python" -m venv --clear "$folder"
  fi
  local wanted
  wanted=$(echo "$PWD $*"; cksum <pyproject.toml)
  if [ "$wanted" != "$(cat "$folder/installed" 2>/dev/null)" ]; then
    echo "Installing into ${folder##*/} ..." >&2
    "$folder/bin/pip" install --quiet --disable-pip-version-check "$@"
    echo "$wanted" >"$folder/installed"
  fi
  export PATH=$folder/bin:$PATH
}
