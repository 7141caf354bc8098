#!/bin/bash
# Puts AMD's comgr and Intel's ocloc under target/compilers.
set -euo pipefail
cd "$(dirname "$0")/../.."
tools=$PWD/target/compilers
mkdir -p "$tools"

if [[ ! -e $tools/rocm/lib/libamd_comgr.so ]]; then
    if ! command -v micromamba >/dev/null; then
        echo "AMD's compiler comes from conda-forge; install micromamba to get it" >&2
        exit 1
    fi
    micromamba create --yes --quiet --prefix "$tools/rocm" --channel conda-forge rocm-comgr=6.3 rocm-device-libs
fi

# Unpacked and not installed, because installing them would add an OpenCL platform.
if [[ ! -x $tools/intel/usr/bin/ocloc ]]; then
    UPDATE_LISTS=1 tests/install-packages clang
    cd "$tools"
    apt-get download -qq libigc1 libigdfcl1 libigdgmm12 libopencl-clang14 libllvmspirvlib14 intel-opencl-icd
    for package in lib*.deb intel*.deb; do
        dpkg -x "$package" intel
    done
    rm ./*.deb
fi
