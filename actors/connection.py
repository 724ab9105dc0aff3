"""Starting a private Ray or one on a Slurm job's nodes, or joining a cluster."""

import atexit
import logging
import os
import re
import secrets
import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import ray

from distopt.actors import internals, logs, node, slurm
from distopt.errors import DistoptError, InputError

_REACH_SECONDS = 3.0
_QUIET: dict[str, Any] = {"logging_level": logging.ERROR}
# Before 2.56, Ray by default hides the GPUs from a worker that asked for none, and warns of it.
_KEEP_GPUS = {"RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0"}
_WORKER_VARIABLES = logs.ROTATION | _KEEP_GPUS

_embedded = ExitStack()
_embedded_session: str | None = None


@contextmanager
def connected(address: str | None) -> Iterator[bool]:
    """Connect to Ray for one study, and yield whether it is distopt's private one.

    The private Ray stays up for the next study. One that the user started is left running.
    """
    if address is not None and (not isinstance(address, str) or "://" in address):
        raise InputError(
            f"`address` must be HOST:PORT as `ray start` printed it, or 'auto', not {address!r}. "
            "Run the driver on a node of the cluster; Ray Client addresses are not supported."
        )
    if address == "local":
        address = None
    if address is not None and _is_embedded():
        stop_embedded()
    with ExitStack() as stack:
        if ray.is_initialized():
            _check_same_cluster(address)
        elif address is None:
            _start_embedded()
        elif address == slurm.ADDRESS:
            _start_in_job(stack)
        else:
            stop_embedded()
            # Only from Ray 2.61 is this the default.
            stack.enter_context(
                node.variables({"RAY_AUTH_MODE": os.getenv("RAY_AUTH_MODE", "token")})
            )
            _join(address)
            stack.callback(ray.shutdown)
        stack.enter_context(internals.without_death_notices())
        yield _is_embedded()


def stop_embedded() -> None:
    if _is_embedded():
        ray.shutdown()
    _embedded.close()


def _is_embedded() -> bool:
    return ray.is_initialized() and internals.session_name() == _embedded_session


def _start_embedded() -> None:
    global _embedded_session
    stop_embedded()
    _embedded.enter_context(_own_head())
    _embedded_session = internals.session_name()
    atexit.register(stop_embedded)


@contextmanager
def _own_head(**options: Any) -> Iterator[None]:
    """A new Ray in this process, with a token of its own. It contacts nothing outside."""
    settings = {
        # Despite its name, this holds on Linux too. Unless a node is given its address, it listens
        # on loopback, and does not look for a route to the internet.
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        **_KEEP_GPUS,
    }
    options |= {"address": "local", "include_dashboard": False}
    with ExitStack() as stack:
        stack.callback(internals.forget_token)
        stack.enter_context(node.variables(settings))
        internals.forget_token()
        stack.enter_context(node.running(lambda **usual: _init(**usual | options)))
        yield


def _start_in_job(stack: ExitStack) -> None:
    """The head holds no worker, since under salloc it is on a login node."""
    stop_embedded()
    nodes = slurm.nodes()
    address = slurm.head_address(nodes)
    stack.enter_context(_own_head(_node_ip_address=address, num_cpus=0, num_gpus=0, _memory=0))
    stack.callback(ray.shutdown)
    stack.enter_context(slurm.ray_nodes(nodes))


def _join(address: str) -> None:
    try:
        if address == "auto":
            address = internals.canonical_address(address)
    except ConnectionError:
        raise InputError("No running Ray cluster was found. Give its HOST:PORT.") from None
    _check_reachable(address)
    internals.forget_token()
    try:
        internals.check_cluster(address)
        _init(address=address, runtime_env={"env_vars": _WORKER_VARIABLES})
    except ray.exceptions.AuthenticationError:
        raise InputError(
            f"The token for the Ray cluster at {address} is missing or wrong. Set RAY_AUTH_TOKEN "
            "to the token that its nodes were started with, or copy its ~/.ray/auth_token. If "
            "it has no token, set RAY_AUTH_MODE=disabled."
        ) from None
    except (ConnectionError, RuntimeError, ray.exceptions.RayError) as error:
        cause = error.__cause__ or str(error) or error.__context__
        if len(versions := re.findall(r"Ray: (\S+)\s+Python: (\S+)", str(cause))) == 2:
            theirs, ours = (f"Ray {version} on Python {python}" for version, python in versions)
            raise InputError(
                f"The cluster at {address} runs {theirs}, and this program runs {ours}. Both must "
                "be the same: install the cluster's versions here, or start it with these."
            ) from None
        raise DistoptError(f"The Ray cluster at {address} cannot be joined: {cause}") from None


def _init(**options: Any) -> None:
    handler = signal.getsignal(signal.SIGTERM)
    try:
        with internals.without_uv_hook(), node.variables(_KEEP_GPUS):
            ray.init(**options, **_QUIET)
    finally:
        # Ray installs a handler of its own, which is not ours to impose on the user's program.
        if handler is not None and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, handler)


def _check_reachable(address: str) -> None:
    """Fail quickly on a wrong address, which Ray itself would retry for minutes."""
    host, _, port = address.rpartition(":")
    if not (host and port.isdecimal() and int(port) < 2**16):
        raise InputError(f"`address` must be HOST:PORT, 'auto' or 'slurm', not {address!r}.")
    try:
        with socket.create_connection((host.strip("[]"), int(port)), _REACH_SECONDS) as link:
            # A gRPC server speaks first, with an HTTP/2 SETTINGS frame, unless it uses TLS.
            tls = os.environ.get("RAY_USE_TLS", "0").lower() in ("1", "true")
            if tls or link.recv(9)[3:4] == b"\x04":
                return
            cause = "something else listens there"
    except OSError as error:
        cause = str(error)
    raise InputError(
        f"No Ray cluster answers at {address} ({cause}). Give the address that "
        "`ray start --head` printed; its port is usually 6379."
    )


def _check_same_cluster(address: str | None) -> None:
    present = str(ray.get_runtime_context().gcs_address)
    if address in (None, "auto", present):
        return
    if address != slurm.ADDRESS and internals.canonical_address(str(address)) == present:
        return
    raise InputError(
        f"Ray is already connected to {present}, not to {address}. Leave out `address`, "
        "or call ray.shutdown() first."
    )
