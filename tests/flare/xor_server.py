"""Runs NVIDIA FLARE on loopback, with a job in which two devices learn XOR.

It prints the URL for devices, and once the job has ended, the global model's largest loss on a
row as PyTorch computes it. It stops all that it started when its standard input is closed.
"""

import contextlib
import json
import os
import socket
import subprocess
import sys
import threading
import time
import traceback
from pathlib import Path

import psutil
import torch
from nvflare.apis.fl_exception import FLCommunicationError
from nvflare.edge.tools.edge_fed_buff_recipe import DeviceManagerConfig, ModelManagerConfig
from nvflare.edge.tools.et_fed_buff_recipe import ETFedBuffRecipe
from nvflare.edge.web import routing_proxy
from nvflare.fuel.flare_api.flare_api import new_secure_session
from nvflare.lighter.entity import Participant, Project
from nvflare.lighter.impl.cert import CertBuilder
from nvflare.lighter.impl.edge import EdgeBuilder
from nvflare.lighter.impl.signature import SignatureBuilder
from nvflare.lighter.impl.static_file import StaticFileBuilder
from nvflare.lighter.impl.workspace import WorkspaceBuilder
from nvflare.lighter.provisioner import Provisioner
from werkzeug.serving import make_server
from xor_net import WeightSaver, XorModel, XorNet

LOOPBACK = "127.0.0.1"
ADMIN = "admin@example.org"
ROUNDS = 6


def free_port():
    with socket.create_server((LOOPBACK, 0)) as probe:
        return probe.getsockname()[1]


def provision(folder, edge_port):
    """Gives the folder of the kits for a server, the site that devices talk to, and an admin."""
    project = Project(name="xor", description="", props={"api_version": 3})
    port = free_port()
    for kind, name, props in [
        ("server", "localhost", {"fed_learn_port": port, "admin_port": port}),
        ("client", "site", {"listening_host": "localhost", "edge_service_port": edge_port}),
        ("admin", ADMIN, {"role": "project_admin"}),
    ]:
        project.add_participant(Participant(type=kind, name=name, org="test", props=props))
    builders = [
        WorkspaceBuilder(["master_template.yml"]),
        StaticFileBuilder(config_folder="config", scheme="http"),
        CertBuilder(),
        SignatureBuilder(),
        EdgeBuilder(),
    ]
    Provisioner(str(folder), builders).provision(project)
    kits = folder / "xor/prod_00"
    for path in kits.glob("*/local/*resources.json*"):
        text = path.read_text().replace("0.0.0.0", LOOPBACK)
        path.write_text(text.replace("/tmp/nvflare", str(folder / "storage")))
    return kits


def start(kit, kind, *settings):
    module = f"nvflare.private.fed.app.{kind}.{kind}_train"
    settings += ("secure_train=true", "org=test", "config_folder=config")
    command = [
        sys.executable,
        "-m",
        module,
        "-m",
        kit,
        "-s",
        f"fed_{kind}.json",
        "--set",
        *settings,
    ]
    subprocess.Popen(command, cwd=kit, stdin=subprocess.DEVNULL, stdout=sys.stderr)


def start_proxy(kits, edge_port):
    """FLARE's routing proxy, which as a program would listen on every interface."""
    sites = kits / "sites.json"
    sites.write_text(json.dumps({"site": {"host": "localhost", "port": edge_port}}))
    routing_proxy.api_query.set_lcp_mapping(str(sites))
    routing_proxy.api_query.set_ca_cert(str(kits / "site/startup/rootCA.pem"))
    routing_proxy.api_query.start()
    routing_proxy.app.json = routing_proxy.FilteredJSONProvider(routing_proxy.app)
    routing_proxy.app.register_blueprint(routing_proxy.feg_bp)
    server = make_server(LOOPBACK, 0, routing_proxy.app, threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://{LOOPBACK}:{server.server_port}"


def export_job(folder, weights):
    recipe = ETFedBuffRecipe(
        job_name="xor",
        device_model=XorModel(),
        input_shape=(1, 2),
        output_shape=(1,),
        model_manager_config=ModelManagerConfig(
            max_model_version=ROUNDS + 1, num_updates_for_model=2, global_lr=1.0
        ),
        device_manager_config=DeviceManagerConfig(device_selection_size=2, min_hole_to_fill=2),
        device_training_params={"epoch": 200, "lr": 0.05, "momentum": 0.5},
    )
    recipe._job.to_server(WeightSaver(str(weights)))
    recipe.export(str(folder))
    return folder / "xor"


def log_in(kits):
    """A server that is still starting takes the connection, but does not answer in time."""
    for _ in range(10):
        with contextlib.suppress(FLCommunicationError):
            return new_secure_session(ADMIN, str(kits / ADMIN), timeout=300)
    raise TimeoutError("FLARE's server did not answer")


def connect(kits):
    """Waits until the site has joined the server."""
    session = log_in(kits)
    while not session.get_system_info().client_info:
        time.sleep(1)
    return session


def worst_loss(weights):
    net = XorNet()
    net.load_state_dict({k: torch.tensor(v) for k, v in json.loads(weights.read_text()).items()})
    rows, labels = torch.tensor([[0.0, 0], [0, 1], [1, 0], [1, 1]]), torch.tensor([0, 1, 1, 0])
    return torch.nn.functional.cross_entropy(net(rows), labels, reduction="none").max().item()


def require_loopback():
    for process in [psutil.Process(), *psutil.Process().children(recursive=True)]:
        with contextlib.suppress(psutil.NoSuchProcess):
            for connection in process.net_connections():
                if connection.status == psutil.CONN_LISTEN:
                    assert connection.laddr.ip.removeprefix("::ffff:") in (LOOPBACK, "::1")


def stop(status):
    """Exits at once, since FLARE's threads would keep the process alive."""
    children = psutil.Process().children(recursive=True)
    for child in children:
        with contextlib.suppress(psutil.NoSuchProcess):
            child.kill()
    psutil.wait_procs(children, timeout=30)
    os._exit(status)


def stop_when_input_ends():
    sys.stdin.read()
    stop(0)


def main(folder, report):
    os.chdir(folder)
    os.environ["HOME"] = str(folder)
    edge_port = free_port()
    kits = provision(folder, edge_port)
    start(kits / "localhost", "server")
    start(kits / "site", "client", "uid=site")
    job = export_job(folder / "jobs", folder / "weights.json")
    session = connect(kits)
    job_id = session.submit_job(str(job))
    print(start_proxy(kits, edge_port), file=report, flush=True)
    session.monitor_job(job_id)
    require_loopback()
    print(worst_loss(folder / "weights.json"), file=report, flush=True)


if __name__ == "__main__":
    report, sys.stdout = sys.stdout, sys.stderr
    threading.Thread(target=stop_when_input_ends, daemon=True).start()
    try:
        main(Path(sys.argv[1]).resolve(), report)
    except BaseException:
        traceback.print_exc()
        stop(1)
    # The proxy stays up, so that the devices can learn that the job has ended.
    threading.Event().wait()
