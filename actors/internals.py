"""Every use of Ray's private names. They hold in each version that pyproject.toml allows."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any
from unittest import mock

from ray._common.usage import usage_lib
from ray._private import node, parameter, ray_constants, services, utils, worker
from ray._private.authentication.authentication_token_setup import ensure_token_if_auth_enabled
from ray._raylet import AuthenticationTokenLoader, Config, GcsClient  # type: ignore[attr-defined]
from ray.core.generated.autoscaler_pb2 import GetClusterStatusReply


def loopback_only() -> AbstractContextManager[Any]:
    """RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0, for a process that has imported Ray already."""
    return mock.patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False)


def without_uv_hook() -> AbstractContextManager[Any]:
    """RAY_ENABLE_UV_RUN_RUNTIME_ENV=0, for a process that has imported Ray already."""
    return mock.patch.object(ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False)


def without_api_server() -> AbstractContextManager[Any]:
    """A head's API server asks cloud metadata addresses about the machine, whatever is set."""
    return mock.patch.object(node.Node, "start_api_server", lambda *_, **__: None)


@contextmanager
def without_death_notices() -> Iterator[None]:
    """Hide the paragraph that Ray prints for each dead worker; the driver reports the failure."""
    show = worker.print_to_stdstream

    def filtered(data: dict[str, Any], ignore_prefix: bool) -> None:
        if not data["lines"] or not data["lines"][0].startswith("A worker died or was killed"):
            show(data, ignore_prefix)

    with mock.patch.object(worker, "print_to_stdstream", filtered):
        yield


def forget_token() -> None:
    """Have Ray read RAY_AUTH_MODE and the token again, which it does once for each process."""
    Config.initialize("")
    AuthenticationTokenLoader.instance().reset_cache()


def check_cluster(address: str) -> None:
    """Raise AuthenticationError, or RuntimeError for other versions of Ray or Python.

    Before 2.61, `ray.init` may retry for most of a minute instead, and then give no cause.
    """
    ensure_token_if_auth_enabled(create_token_if_missing=False)
    if metadata := usage_lib.get_cluster_metadata(GcsClient(address=address)):
        utils.check_version_info(metadata, "the driver")


def cpu_count() -> int:
    """The machine's CPUs, or its container's."""
    return int(utils.get_num_cpus(override_docker_cpu_warning=True))


def start_node(head: str, address: str, **options: Any) -> None:
    """`ray start --address=head` on free ports, with the keywords of `ray.init`."""
    named = {name.removeprefix("_"): value for name, value in options.items()}
    settings = parameter.RayParams(gcs_address=head, node_ip_address=address, **named)
    node.Node(settings, shutdown_at_exit=False)


def session_name() -> str:
    return str(worker.global_worker.node.session_name)


def canonical_address(address: str) -> str:
    """HOST:PORT as Ray itself names the cluster. For "auto" it may raise ConnectionError."""
    return str(services.canonicalize_bootstrap_address(address))


def nodes_are_coming() -> bool:
    """Whether an autoscaler says that it is starting nodes."""
    status = worker.global_worker.gcs_client.get_cluster_status()
    state = GetClusterStatusReply.FromString(status).autoscaling_state
    return bool(state.pending_instance_requests or state.pending_instances)
