"""A head without processors and one worker node, on loopback. Prints its address, and ends with its input."""

import sys

from ray.cluster_utils import Cluster

cluster = Cluster()
try:
    for processors in (0, 2):
        cluster.add_node(num_cpus=processors, include_dashboard=False, object_store_memory=200_000_000)
    print(cluster.address, flush=True)
    sys.stdin.read()
finally:
    cluster.shutdown()
