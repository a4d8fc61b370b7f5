"""The Java client, as a node of a real SuperLink."""

import datetime
import ipaddress
import json
import os
import re
from pathlib import Path

import numpy as np
import pytest
import simulate
import torch
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from deployment import LOOPBACK, environment_without_torch, free_ports
from safetensors.numpy import load_file, save_file
from superlink import Federation
from torch import nn


@pytest.fixture(scope="module")
def variables(tmp_path_factory):
    return environment_without_torch(tmp_path_factory.mktemp("environment"))


@pytest.fixture
def federation(tmp_path, variables):
    with Federation(tmp_path, variables) as federation:
        yield federation


@pytest.fixture(scope="module")
def examples():
    data = Path(os.environ["PENLIGHT_FASHION_MNIST"])
    return {
        "train": simulate.read_examples(data, "train"),
        "test": simulate.read_examples(data, "t10k"),
    }


@pytest.fixture
def few(examples, tmp_path):
    """A file of 150 examples to train on, and as many to test."""
    arrays = {}
    for part, (images, labels) in examples.items():
        arrays |= {f"{part}_images": images[:150], f"{part}_labels": labels[:150]}
    save_file(arrays, tmp_path / "data.safetensors")
    return tmp_path / "data.safetensors"


@pytest.fixture
def mnist_net(tmp_path):
    torch.manual_seed(0)
    simulate.save_model(simulate.make_net(), tmp_path / "model.pt2")
    return tmp_path / "model.pt2"


def start_device(federation, model, data, **options):
    source = Path(__file__).with_name("Device.java")
    return federation.start_java(source, "dev.penlight.flower.Device", model, data, **options)


def updates_of(federation, device):
    federation.wait_until(device.has_exited)
    found = re.search(r"^updates (\d+)", device.log(), re.MULTILINE)
    assert found, federation.logs()
    return int(found[1])


def same_weights(one, other):
    first, second = load_file(one), load_file(other)
    return first.keys() == second.keys() and all(np.array_equal(first[k], second[k]) for k in first)


def test_two_java_devices_and_a_python_one_reach_80_percent_though_a_fourth_is_killed(
    federation, examples, mnist_net, few, tmp_path
):
    """The app is the example's, whose server is stock FedAvg."""
    shards = [tmp_path / f"shard-{node}.npz" for node in range(3)]
    simulate.save_shards(examples, shards)
    server = federation.start_superlink()
    own = f"model={json.dumps(str(mnist_net))} shard={json.dumps(str(shards[0]))}"
    federation.machine("python").start_service(
        "flower-supernode", *free_ports(1), "--superlink", federation.address, "--node-config", own
    )
    devices = []
    for shard, pause in zip(shards[1:], ["3", ""], strict=True):
        data = shard.with_suffix(".safetensors")
        save_file(dict(np.load(shard)), data)
        devices.append(start_device(federation, mnist_net, data, pause=pause))
    victim = start_device(federation, mnist_net, few, key=tmp_path / "key", pause=1)
    out = tmp_path / "weights.safetensors"
    settings = {"lr": 0.02, "momentum": 0.9, "local_epochs": 2}
    user = federation.submit(simulate.APP, model=mnist_net, out=out, rounds=3, **settings)

    federation.wait_for(victim, "paused")
    victim.kill()
    # It comes straight back, while the server still counts it as online. The second round,
    # which begins with the third epoch, is held up until it has joined.
    revived = start_device(federation, mnist_net, few, key=tmp_path / "key")
    federation.wait_until(lambda: server.log().count("Activated node_id") == 5, revived)
    (devices[0].home / "go-3").touch()
    federation.wait_until(user.has_exited)

    rounds = re.findall(r"aggregate_train: Received (\d) results and (\d) failures", user.log())
    assert rounds[:1] == [("3", "1")], federation.logs()
    assert rounds[1] in [("3", "0"), ("4", "0")] and rounds[2:] == [("4", "0")]
    assert "aggregate_evaluate: Received 4 results and 0 failures" in user.log()
    assert [updates_of(federation, device) for device in devices] == [3, 3]
    assert updates_of(federation, revived) == sum(int(results) - 3 for results, _ in rounds)
    for device in [*devices, revived]:
        assert same_weights(device.home / "final.safetensors", out)
    net = simulate.make_net()
    net.load_state_dict({name: torch.tensor(value) for name, value in load_file(out).items()})
    accuracy = simulate.accuracy_in_pytorch(net, *examples["test"])
    print(f"test accuracy in PyTorch: {accuracy:.2%}")
    assert accuracy >= 0.8


def test_a_device_outlives_its_server_and_keeps_the_global_weights(
    federation, mnist_net, few, tmp_path
):
    database = ("--database", str(tmp_path / "state.db"))
    server = federation.start_superlink(*database)
    device = start_device(federation, mnist_net, few, pause="1,2")
    run = {"model": mnist_net, "loss": "cross_entropy"}
    federation.submit(rounds=2, **run)

    # With its database, the server takes the update that it was away for, and the run goes on.
    federation.wait_for(device, "paused in 1")
    server.kill()
    (device.home / "go-1").touch()
    server = federation.start_superlink(*database)
    federation.wait_for(device, "paused in 2")

    # Without, it has never heard of the device or of the run.
    server.kill()
    federation.executor.kill()
    assert same_weights(device.home / "global.safetensors", tmp_path / "global.safetensors")
    (device.home / "go-2").touch()
    federation.start_superlink()
    federation.result(federation.submit(rounds=1, **run))
    assert updates_of(federation, device) == 2
    assert same_weights(device.home / "final.safetensors", tmp_path / "global.safetensors")


def self_signed(folder):
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string("CN=test")
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    hosts = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(LOOPBACK))])
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(hosts, critical=False)
        .sign(key, hashes.SHA256())
    )
    pem, files = serialization.Encoding.PEM, (folder / "server.pem", folder / "server.key")
    files[0].write_bytes(certificate.public_bytes(pem))
    files[1].write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    return files


def test_over_tls_a_registered_device_with_a_wrong_clock_answers_as_the_python_client_does(
    federation, few, tmp_path
):
    torch.manual_seed(0)
    # The first weight has 5.4 MiB, which is two chunks. Batch norm adds float and integer buffers.
    net = nn.Sequential(
        nn.Flatten(), nn.Linear(784, 1800), nn.BatchNorm1d(1800), nn.Linear(1800, 10)
    )
    model = tmp_path / "model.pt2"
    simulate.save_model(net, model)
    tls = self_signed(tmp_path)
    federation.start_superlink("--enable-supernode-auth", tls=tls)

    untrusting = start_device(federation, model, few, key=tmp_path / "key")
    federation.wait_for(untrusting, "authority of the system or of sslSocketFactory")
    keyless = start_device(federation, model, few, trust=tls[0])
    registrar = federation.flwr("supernode", "register", tmp_path / "key.pub")
    federation.wait_for(keyless, "admits only registered nodes")
    federation.wait_for(registrar, "registered successfully")

    device = start_device(federation, model, few, trust=tls[0], key=tmp_path / "key", clock=3600)
    settings = {"lr": 0.001, "momentum": 0.9, "local_epochs": 2}
    user = federation.submit(scenario="compare", model=model, loss="cross_entropy", **settings)
    pairs = federation.result(user)
    assert len(pairs) == 6
    for question, (java, python) in pairs.items():
        assert list(java) == list(python), question
        for key, expected in python.items():
            assert np.asarray(java[key]).dtype == np.asarray(expected).dtype, (question, key)
            assert np.shape(java[key]) == np.shape(expected), (question, key)
            if isinstance(expected, str):
                assert java[key] == expected
            else:
                np.testing.assert_allclose(
                    java[key], expected, 1e-5, 1e-6, err_msg=f"{question} {key}"
                )
    assert updates_of(federation, device) == 3
