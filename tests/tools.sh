# shellcheck shell=bash
# What the test scripts share: the tools that Debian does not have, and quiet builds and unit tests.

PATH=$PATH:/usr/sbin:/sbin

# use_conda_forge NAME PACKAGE...
# Puts the packages' programs last on the PATH. They are kept in the user's cache directory.
use_conda_forge() {
  local prefix installer
  prefix=${XDG_CACHE_HOME:-$HOME/.cache}/preheat/$1
  if [[ $(cat "$prefix/.packages" 2>/dev/null) != "${*:2}" ]]; then
    installer=$(command -v micromamba || command -v mamba || command -v conda) || {
      echo "Without micromamba or conda, what needs these is skipped: ${*:2}" >&2
      return 0
    }
    echo "Installing ${*:2}" >&2
    rm -rf "$prefix"
    if ! "$installer" create -q -y -p "$prefix" --override-channels -c conda-forge "${@:2}"; then
      echo "That failed, so what needs them is skipped." >&2
      return 0
    fi
    echo "${*:2}" >"$prefix/.packages"
  fi
  PATH=$PATH:$prefix/bin
}

use_test_tools() { use_conda_forge tools grpcurl buf ruff mypy cuda-cuobjdump cuda-nvml-dev; }

# Runs a build without Ninja's lines of progress.
quietly() { "$@" | grep -v '^\[' || ((PIPESTATUS[0] == 0)); }

# unit_tests DIRECTORY
unit_tests() {
  ctest --test-dir "$1" --parallel "$(nproc)" --output-on-failure --progress |
    grep -vE '^ *(Start|[0-9]+/[0-9]+ Test.*Passed)'
}
