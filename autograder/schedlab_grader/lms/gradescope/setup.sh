#!/usr/bin/env bash
# Gradescope runs this once, as root, to build the autograder's image.
set -euo pipefail
umask 022
cd /autograder/source

apt-get update -qq
DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
  python3-pip util-linux libseccomp2

# The image's own Python may be too old. conda-forge has the one that the instructor has.
scratch=$(mktemp -d)
python3 -m pip install --quiet --no-cache-dir --target "$scratch" --constraint versions.txt py-rattler
PYTHONPATH=$scratch python3 - "$(cat python.txt)" "$scratch/cache" <<'END'
import asyncio, os, sys, rattler
machine = rattler.VirtualPackage.detect()
plan = asyncio.run(rattler.solve(["conda-forge"], [sys.argv[1], "pip"], virtual_packages=machine))
asyncio.run(rattler.install(plan, "/opt/schedlab", sys.argv[2], show_progress=False))
END
rm -rf "$scratch"

/opt/schedlab/bin/python -m pip install --quiet --no-cache-dir --constraint versions.txt schedlab-*.whl
SCHEDLAB_CACHE=/opt/schedlab/programs /opt/schedlab/bin/schedlab install --backend embedded
chmod -R a+rX /opt/schedlab
