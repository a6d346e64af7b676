"""A slow link between the cluster's namespaces."""

import contextlib

import pytest


@contextlib.contextmanager
def rate_limit(cluster, node, towards, rate="8mbit"):
    """What the node sends to that network goes at this rate."""
    rules = [
        "qdisc add dev eth0 root handle 1: htb",
        f"class add dev eth0 parent 1: classid 1:1 htb rate {rate}",
        f"filter add dev eth0 parent 1: protocol ip u32 match ip dst {towards} flowid 1:1",
    ]
    try:
        for rule in rules:
            if cluster.on(node, "tc", *rule.split(), status=None).returncode != 0:
                pytest.skip("needs tc with htb and u32")
        yield
    finally:
        cluster.on(node, "tc", "qdisc", "del", "dev", "eth0", "root", status=None)
