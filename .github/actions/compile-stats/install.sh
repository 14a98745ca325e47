#!/usr/bin/env bash
# Installs the collect-stats that this action came with, apart from the job's own Python.
source "$(dirname "$0")/common.sh"

checkout=$(cd "$GITHUB_ACTION_PATH/../../.." && pwd)
if [ -n "$SUITE" ]; then
  packages=("${checkout}[hub]" cmake ninja)
else
  packages=("$checkout")
fi
if [ -n "$COMPILER_VERSION" ]; then
  packages+=("iree-base-compiler==$COMPILER_VERSION")
fi
if [ "$EXECUTE" = true ]; then
  # Not every release of the compiler has a runtime of its own.
  packages+=(onnxruntime ${COMPILER_VERSION:+"iree-base-runtime<=$COMPILER_VERSION"})
fi
ln -s "$(dirname "$STATS_PYTHON")/../lib" "$STATS_DIR/python-lib"
with_python_library "$STATS_PYTHON" -m venv "$STATS_DIR/venv"
with_python_library "$STATS_DIR/venv/bin/pip" install --quiet --disable-pip-version-check \
  "${packages[@]}"
