# shellcheck shell=bash
# Sourced by the other scripts: installs Debian or Ubuntu packages, and builds. It talks on stderr only.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

tool_packages=(cmake ninja-build g++ libcli11-dev nlohmann-json3-dev opencl-clhpp-headers)
# These are installed for each architecture that is built.
library_packages=(libgomp1 libhwy-dev libfmt-dev libpugixml-dev libbenchmark-dev ocl-icd-opencl-dev)
# shellcheck disable=SC2034  # For the scripts that source this.
test_packages=(
  libgtest-dev libgemmlowp-dev
  python3-pytest python3-numpy python3-jsonschema
  chromium libbenchmark-tools locales python3-markdown-it python3-scipy
)

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

can_install() {
  command -v apt-get >/dev/null && { ((EUID == 0)) || { command -v sudo >/dev/null && { sudo -n true 2>/dev/null || sudo -v; }; }; }
}

# Installs those of the packages that are missing. Where it cannot, it names them and lets the build try.
install_packages() {
  local package missing=() installed=""
  if command -v dpkg-query >/dev/null; then
    installed=$(dpkg-query -W -f '${db:Status-Status} ${Package} ${Package}:${Architecture} \n' |
      grep -E "^installed " || true)
  fi
  local native
  native=$(dpkg --print-architecture 2>/dev/null || true)
  for package in "$@"; do
    [[ $installed == *" $package:$native "* || $installed == *" $package:all "* ||
      ($package == *:* && $installed == *" $package "*) ]] || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  if ! can_install; then
    echo "opsweep: cannot install packages here. If the next step fails, install these, or your system's equivalents:" >&2
    echo "  ${missing[*]}" >&2
    return 0
  fi
  echo "opsweep: installing ${missing[*]}" >&2
  mkdir -p "$root/build"
  # apt fails if another script is using it.
  (
    flock 9
    [[ ${missing[*]} != *:arm64* ]] || as_root dpkg --add-architecture arm64
    as_root apt-get update -qq &&
      as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
  ) 9>"$root/build/.packages.lock" >&2 </dev/null
}

install_native() {
  install_packages "${tool_packages[@]}" "${library_packages[@]}" pocl-opencl-icd "$@"
}

install_cross() {
  install_packages "${tool_packages[@]}" "${library_packages[@]/%/:arm64}" g++-aarch64-linux-gnu qemu-user "$@"
}

# conda_create FOLDER PACKAGE...: a new environment from conda-forge.
conda_create() {
  local conda
  if ! conda=$(command -v micromamba || command -v mamba || command -v conda); then
    echo "opsweep: ${*:2} must come from conda-forge: install micromamba, mamba or conda, and run this again" >&2
    return 1
  fi
  "$conda" create -y -q -p "$1" --override-channels -c conda-forge "${@:2}" >&2
}

# llama.cpp's library, and ggml with it.
ggml_prefix=$root/build/peers/ggml
install_ggml() { [[ -f $ggml_prefix/include/llama.h ]] || conda_create "$ggml_prefix" 'llama.cpp=*=cpu*'; }

# configure PRESET -DNAME=VALUE...: does nothing if the build folder has these values already.
configure() {
  local preset=$1 option
  shift
  for option in "$@"; do
    option=${option#-D}
    if ! grep -qsx "${option%%=*}:[A-Z]*=${option#*=}" "$root/build/$preset/CMakeCache.txt"; then
      (cd "$root" && cmake --preset "$preset" "$@" >&2)
      return
    fi
  done
}

# The first build is for this machine's x86 target alone. This adds the others to it.
want_every_target() { configure release -DOPSWEEP_X86_TARGETS=all; }

# build PRESET [TARGET...]: quiet when there is nothing to do. A lock lets several scripts start at once.
build() {
  local preset=$1 folder="$root/build/$1"
  shift
  mkdir -p "$folder"
  (
    flock 9
    cd "$root" || exit
    [[ -f $folder/build.ninja ]] || cmake --preset "$preset" || exit
    ninja -C "$folder" -j "$(nproc)" "$@" 9>&- |
      { grep --line-buffered -vE '^ninja: (Entering|no work)|Re-checking globbed' || true; }
  ) 9>"$folder/.lock" >&2 </dev/null
}
