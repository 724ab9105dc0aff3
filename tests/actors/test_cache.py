import time

import pytest
import ray

from distopt.actors.cache import NAMESPACE, CacheLink

pytestmark = pytest.mark.usefixtures("embedded_ray")


def test_entries_outlive_the_actor_which_exits_once_idle():
    entries = {f"key {i}": f"value {i}" for i in range(600)}
    writer, reader = CacheLink("test", idle_seconds=3), CacheLink("test")
    for start in range(0, 600, 200):
        writer.exchange(dict(list(entries.items())[start : start + 200]))
    writer.flush()
    reader.flush()
    assert reader.entries == entries

    ray.kill(ray.get_actor("cache-test", NAMESPACE))
    time.sleep(0.2)
    writer.flush()
    late = CacheLink("test")
    assert late.entries == entries

    deadline = time.monotonic() + 60
    while ray.util.list_named_actors(all_namespaces=True) and time.monotonic() < deadline:
        time.sleep(0.2)
    assert ray.util.list_named_actors(all_namespaces=True) == []
