"""Starting a private Ray, or joining a cluster when asked to."""

import atexit
import logging
import os
import re
import secrets
import shutil
import signal
import socket
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import ray

from distopt.actors import internals, logs
from distopt.errors import DistoptError, InputError
from distopt.simulators.process import Family

_OBJECT_STORE_BYTES = 2**31
# Ray adds to its directory's path, and a socket's path must stay within about 100 bytes.
_LONGEST_TEMP_ROOT = 20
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
        else:
            stop_embedded()
            # Only from Ray 2.61 is this the default.
            stack.enter_context(_variables({"RAY_AUTH_MODE": os.getenv("RAY_AUTH_MODE", "token")}))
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
    _embedded.callback(internals.forget_token)
    settings = {
        # Despite its name, this keeps every listener on loopback on Linux too.
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
    }
    _embedded.enter_context(_variables(settings))
    internals.forget_token()
    _embedded.enter_context(internals.loopback_only())
    root = tempfile.gettempdir()
    scratch = tempfile.mkdtemp(
        prefix="distopt-", dir=root if len(root) <= _LONGEST_TEMP_ROOT else "/tmp"
    )
    _embedded.callback(shutil.rmtree, scratch, ignore_errors=True)
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    # Some of Ray's processes would outlive a killed driver by a minute.
    family = _embedded.enter_context(Family())
    with internals.without_api_server(), _variables(family.environment | _WORKER_VARIABLES):
        _init(
            address="local",
            include_dashboard=False,
            # Looking for a TPU's type is another request to a metadata address.
            resources={"TPU": 0},
            object_store_memory=min(_OBJECT_STORE_BYTES, memory // 10),
            _temp_dir=scratch,
        )
    _embedded_session = internals.session_name()
    _embedded.enter_context(logs.emptying_old_logs(Path(scratch, _embedded_session, "logs")))
    atexit.register(stop_embedded)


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
        with internals.without_uv_hook(), _variables(_KEEP_GPUS):
            ray.init(**options, **_QUIET)
    finally:
        # Ray installs a handler of its own, which is not ours to impose on the user's program.
        if handler is not None and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, handler)


def _check_reachable(address: str) -> None:
    """Fail quickly on a wrong address, which Ray itself would retry for minutes."""
    host, _, port = address.rpartition(":")
    if not (host and port.isdecimal() and int(port) < 2**16):
        raise InputError(f"`address` must be HOST:PORT or 'auto', not {address!r}.")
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
    if address in (None, "auto", present) or internals.canonical_address(str(address)) == present:
        return
    raise InputError(
        f"Ray is already connected to {present}, not to {address}. Leave out `address`, "
        "or call ray.shutdown() first."
    )


@contextmanager
def _variables(values: dict[str, str]) -> Iterator[None]:
    """Set variables for a while. Unlike `mock.patch.dict`, keep others that are set meanwhile."""
    before = {name: os.environ[name] for name in values if name in os.environ}
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values:
            os.environ.pop(name, None)
        os.environ.update(before)
