# shellcheck shell=bash
# Functions that install what the scripts need. Sourcing this goes to the root of the checkout.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit

# ONNX Runtime would otherwise report its use to its makers.
export ORT_DISABLE_TELEMETRY=1

say() { printf '\n== %s\n' "$*"; }

die() {
  printf 'error: %s\n' "$*" >&2
  exit 1
}

as_root() {
  if [[ $EUID == 0 ]]; then
    "$@"
  elif command -v sudo >/dev/null; then
    sudo "$@"
  else
    die "installing packages needs root or sudo. Run this as root, and try again: $*"
  fi
}

# install_packages LIST...: installs what is missing of each scripts/packages/LIST.txt.
install_packages() {
  local list package packages=() missing=() available=()
  for list; do
    mapfile -t -O "${#packages[@]}" packages < <(grep -o '^[^# ]\+' "scripts/packages/$list.txt")
  done
  if ! command -v apt-get >/dev/null; then
    say "This is not Debian or Ubuntu, so install the likes of these yourself: ${packages[*]}"
    return
  fi
  for package in "${packages[@]}"; do
    [[ $(dpkg-query -W -f '${Status}' "$package" 2>/dev/null) == *" ok installed"* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0

  say "Installing with apt-get: ${missing[*]}"
  # One unreachable source need not be one that has these packages.
  as_root apt-get update -qq || true
  for package in "${missing[@]}"; do
    if grep -qx "$package" scripts/packages/build.txt || apt-cache show "$package" &>/dev/null; then
      available+=("$package")
    else
      echo "This release has no $package. What needs it will be left out, or fail."
    fi
  done
  ((${#available[@]})) || return 0
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
    -o DPkg::Lock::Timeout=300 "${available[@]}" >/dev/null
}

# Sets TENON_PYTHON, unless it is set, to a Python that has scripts/requirements.txt.
install_python() {
  if [[ -z ${TENON_PYTHON:-} ]]; then
    local venv=${XDG_CACHE_HOME:-$HOME/.cache}/tenon-dev/venv
    TENON_PYTHON=$venv/bin/python
    if ! cmp -s scripts/requirements.txt "$venv/installed.txt" || [[ ! -x $TENON_PYTHON ]]; then
      say "Installing scripts/requirements.txt with pip, into $venv"
      python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' ||
        die "the tests need Python 3.11 or later as python3, or in TENON_PYTHON"
      [[ -x $TENON_PYTHON && -x $venv/bin/pip ]] || python3 -m venv --clear "$venv"
      "$TENON_PYTHON" -m pip install -q --disable-pip-version-check -r scripts/requirements.txt
      cp scripts/requirements.txt "$venv/installed.txt"
    fi
  fi
  export TENON_PYTHON
}

install_for_tests() {
  install_packages build devices test
  install_python
  scripts/install-level-zero-loader.sh
  scripts/install-current-vulkan.sh
  scripts/install-onnxruntime-headers.sh
}

# configure_with_tests PRESET [CMAKE_FLAG...]
configure_with_tests() {
  cmake --preset "$1" -DTENON_BUILD_TESTS=ON -DTENON_PYTHON="$TENON_PYTHON" \
    -DTENON_NEWER_GLSLANG="$(scripts/install-current-vulkan.sh --where)/bin/glslang" "${@:2}"
}
