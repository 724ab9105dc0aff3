"""A cloud for Ray's autoscaler, whose machines are loopback nodes that are slow to boot."""

import json
import os
import subprocess
from pathlib import Path

from ray.autoscaler import tags as names
from ray.autoscaler._private.fake_multi_node.node_provider import FakeMultiNodeProvider
from support.cluster import START

BOOT_SECONDS = 30


class LoopbackCloud(FakeMultiNodeProvider):
    def _create_node_with_resources_and_labels(self, config, tags, count, resources, labels):
        address = Path(os.environ["RAY_TMPDIR"], "ray/ray_current_cluster").read_text().strip()
        custom = {name: amount for name, amount in resources.items() if name != "CPU"}
        with self.lock:
            identity = self._next_hex_node_id()
            process = subprocess.Popen(
                [
                    *("sh", "-c", f'sleep {BOOT_SECONDS}; exec "$@"', "sh", *START),
                    *(f"--address={address}", f"--num-cpus={resources['CPU']}"),
                    f"--resources={json.dumps(custom)}",
                ],
                env=os.environ
                | dict.fromkeys(
                    ["RAY_OVERRIDE_NODE_ID_FOR_TESTING", "RAY_CLOUD_INSTANCE_ID"], identity
                )
                | {"RAY_NODE_TYPE_NAME": tags[names.TAG_RAY_USER_NODE_TYPE], "NODE_NAME": identity},
                stdin=subprocess.DEVNULL,
            )
            state = {
                names.TAG_RAY_NODE_KIND: names.NODE_KIND_WORKER,
                names.TAG_RAY_NODE_STATUS: names.STATUS_UP_TO_DATE,
            }
            self._nodes[identity] = {"tags": state | tags, "process": process}

    def _terminate_node(self, node):
        node["process"].terminate()
