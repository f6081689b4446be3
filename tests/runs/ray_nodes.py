"""Keeps two Ray nodes on loopback, with their files in HOME. Prints the address and the second node's raylet."""

import os
import sys
from pathlib import Path

os.environ.update(
    RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",  # or Ray finds its address by way of a public DNS server's
    RAY_USAGE_STATS_ENABLED="0",
    RAY_USAGE_STATS_REPORT_URL="",  # or the head reports that reporting is off
    RAY_enable_metrics_collection="0",
    RAY_TMPDIR=str(Path.home()),
)
# Without this file, a head node asks the clouds' metadata services where it is, even with usage reports off.
(Path.home() / "ray_bootstrap_config.yaml").write_text("{}")

from ray.cluster_utils import Cluster  # noqa: E402

cluster = Cluster()
common = {"node_ip_address": "127.0.0.1", "resources": {"TPU": 0}, "dashboard_agent_listen_port": 0}
os.environ["NODE"] = "head"
cluster.add_node(include_dashboard=False, no_monitor=True, **common)
os.environ["NODE"] = "second"
second = cluster.add_node(**common)
print(cluster.address, second.all_processes["raylet"][0].process.pid, flush=True)
sys.stdin.read()
