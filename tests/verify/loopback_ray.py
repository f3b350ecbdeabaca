"""A real Ray cluster that stays on loopback, made with Ray's own helper for tests."""

import os
import secrets
import tempfile
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import pytest

# Ray reads these as it is imported.
LOOPBACK_SETTINGS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Otherwise Ray swaps loopback for the address that routes to a public DNS server.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": secrets.token_hex(32),
    "RAY_health_check_initial_delay_ms": "0",
    "RAY_health_check_period_ms": "500",
}


class Cluster:
    def __init__(self, nodes, folder):
        self._nodes = nodes
        self.folder = folder

    def add_node(self, name, variables=(), **resources):
        """Start a node whose cache is the folder `name`. The first is the head."""
        own = {"PINSYNC_CACHE_DIR": str(self.folder / name), **dict(variables)}
        with mock.patch.dict(os.environ, own):
            return self._nodes.add_node(
                node_ip_address="127.0.0.1",
                include_dashboard=False,
                include_log_monitor=False,
                no_monitor=True,
                dashboard_agent_listen_port=0,
                **resources,
            )

    @property
    def variables(self):
        """What a driver needs to join."""
        return {"RAY_ADDRESS": self._nodes.address, "RAY_TMPDIR": str(self.folder)}

    def stop(self, node):
        if node in self._nodes.worker_nodes:
            self._nodes.remove_node(node, allow_graceful=False)


@contextmanager
def loopback_cluster():
    # A short path, because it holds Unix sockets.
    with (
        tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True) as folder,
        mock.patch.dict(os.environ, LOOPBACK_SETTINGS, RAY_TMPDIR=folder),
    ):
        ray = pytest.importorskip("ray")
        from ray import cluster_utils

        assert not ray._private.ray_constants.ENABLE_RAY_CLUSTER, "Ray was imported too early"
        # Even with the dashboard and usage statistics off, this server would ask the cloud
        # metadata services where it is, and tell Ray's makers that statistics are off.
        with mock.patch.object(ray._private.node.Node, "start_api_server"):
            nodes = cluster_utils.Cluster()
            try:
                yield Cluster(nodes, Path(folder))
            finally:
                nodes.shutdown()
