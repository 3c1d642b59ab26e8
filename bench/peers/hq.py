"""`hq.py TASKS` prints the seconds in which HyperQueue runs so many empty programs, four at a time.

Its server listens on every interface, so run it in a network namespace. The time counts from the submission.
"""

import sys
import tempfile
import time

from hyperqueue import Job
from hyperqueue.cluster import LocalCluster, WorkerConfig

with tempfile.TemporaryDirectory() as folder, LocalCluster(folder, WorkerConfig(cores=4)) as cluster:
    client, job = cluster.client(), Job()
    for _ in range(int(sys.argv[1])):
        job.program(["/bin/true"], stdout=None, stderr=None)
    began = time.monotonic()
    client.wait_for_jobs([client.submit(job)])
    print(time.monotonic() - began)
