#!/usr/bin/env bash
# Trains XOR with two Java clients against a real NVIDIA FLARE server on loopback.
source "$(dirname "$0")/../../tools/lib/common.sh"

packages=(nvflare==2.9.0 flatbuffers ruamel.yaml tabulate)
# Only their exporter is needed, on the PyTorch that is already there.
exporters=(executorch==1.4.1 torchao==0.18.0)

create_flare_environment() {
  local site='import site; print(site.getsitepackages()[0])' bin=$state/flare/bin
  python -m venv --clear "$state/flare"
  python -c "$site" >"$("$bin/python" -c "$site")/penlight.pth"
  quietly "$bin/pip" install --no-compile "${packages[@]}"
  quietly "$bin/pip" install --no-compile --no-deps "${exporters[@]}"
}

build_jni
exclusively once flare "$python ${packages[*]} ${exporters[*]}" create_flare_environment
PATH=$state/flare/bin:$PATH maven -Dtest=RealServerCheck -Dsurefire.failIfNoSpecifiedTests=false test
