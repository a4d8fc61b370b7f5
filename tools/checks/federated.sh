# Federated learning with real Flower and NVIDIA FLARE servers, on loopback.

flare_packages=(nvflare==2.9.0 flatbuffers==26.12.11 ruamel.yaml==0.19.1 tabulate==0.10.0)
# Only their exporter is needed, on the PyTorch that is already there.
flare_exporters=(executorch==1.4.1 torchao==0.18.0)

create_flare_environment() {
  local site='import site; print(site.getsitepackages()[0])' bin=$state/flare/bin
  say "installing NVIDIA FLARE into .dev/flare"
  "$python" -m venv --clear --without-pip "$state/flare"
  "$python" -c "$site" >"$("$bin/python" -c "$site")/penlight.pth"
  quietly "$bin/python" -m pip install --no-compile "${flare_packages[@]}"
  quietly "$bin/python" -m pip install --no-compile --no-deps "${flare_exporters[@]}"
}

federated_flare() {
  exclusively once flare "$python ${flare_packages[*]} ${flare_exporters[*]}" \
    create_flare_environment
  PATH=$state/flare/bin:$PATH \
    maven --quiet --projects flare --also-make \
    -Dtest=RealServerCheck -Dsurefire.failIfNoSpecifiedTests=false test
}

federated_flower() {
  python -m pytest tests/federated
}

# Both spend much of their time waiting for their servers, so they run side by side.
check_federated() {
  # Both start many Python processes, which should not each compile what they import.
  local -x PYTHONDONTWRITEBYTECODE='' PYTHONPYCACHEPREFIX=$state/bytecode
  build_jni
  maven --quiet compile
  use_fashion_mnist
  run_parts federated flare &
  trap wait EXIT
  run_parts federated flower
  wait $!
}
