#!/usr/bin/env bash
# Runs tests on Bookworm's arm64 Python and numpy, under qemu-user.
# As root: tests/appliance/on_arm64.sh WORK_FOLDER [pytest's arguments]
# Needs mmdebstrap, qemu-user-static and uv.
set -euo pipefail
root=$(realpath --canonicalize-missing "$1")/arm
shift
cd "$(dirname "$0")/../.."

[ -d "$root" ] || mmdebstrap --variant=extract --architectures=arm64 \
    --include=python3,python3-systemd,libstdc++6 bookworm "$root"
# An unpacked Debian has no BLAS set up, so numpy comes as a wheel, in Bookworm's version.
uv pip install --quiet --python-version 3.11 --python-platform aarch64-manylinux_2_36 \
    --target "$root/site" --requirements pyproject.toml --extra fleet numpy==1.24.2 pytest hypothesis
# XNNPACK crashes on this machine's own description of its processors, so it is given a Pi 3's.
mkdir -p "$root/proc"
for cpu in /sys/devices/system/cpu/cpu[0-9]*; do
    printf '%s\t: %s\n' processor "${cpu##*cpu}" Features "fp asimd evtstrm crc32 cpuid" \
        "CPU implementer" 0x41 "CPU architecture" 8 "CPU variant" 0x0 "CPU part" 0xd03 \
        "CPU revision" 4
    echo
    for cache in "$cpu"/cache/index*; do
        install -D /dev/null "$root$cache/level"
    done
done >"$root/proc/cpuinfo"
# Python names this script as its executable, so the processes that tests start are emulated too.
cat >"$root/usr/bin/python" <<END
#!/bin/sh
export PYTHONHOME=$root/usr PYTHONPATH=\${PYTHONPATH:+\$PYTHONPATH:}$PWD:$root/site
exec qemu-aarch64-static -cpu cortex-a53 -L $root -0 $root/usr/bin/python $root/usr/bin/python3 "\$@"
END
chmod +x "$root/usr/bin/python"
"$root/usr/bin/python" -c 'import numpy, platform; print(platform.machine(), numpy.__version__)'
exec "$root/usr/bin/python" -m pytest -p no:cacheprovider "$@"
