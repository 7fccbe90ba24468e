"""Takes kazoo's locks on request: kazoo_peer.py SERVERS OWNER.

The protocol is described in driver_test.go.
"""

import os
import sys
import threading

from kazoo.client import KazooClient
from kazoo.exceptions import LockTimeout
from kazoo.version import __version__

servers, owner = sys.argv[1:]
client = KazooClient(hosts=servers, timeout=30)
locks = {}


def open_lock(name, kind, path):
    if kind == "Semaphore":
        locks[name] = client.Semaphore(path, owner, max_leases=1)
    else:
        locks[name] = getattr(client, kind)(path, owner)


def acquire(name):
    locks[name].acquire()


def acquire_requeueing(name):
    """Leaves the queue and joins it again every 50 ms, until the lock is held."""
    while True:
        try:
            if locks[name].acquire(timeout=0.05):
                return
        except LockTimeout:
            continue


def release(name):
    locks[name].release()


VERBS = {
    "version": lambda name: __version__,
    "open": open_lock,
    "acquire": acquire,
    "acquire-requeueing": acquire_requeueing,
    "release": release,
}


def serve(name, verb, *args):
    try:
        outcome = "ok " + (VERBS[verb](name, *args) or "")
    except Exception as error:
        outcome = repr(error)
    # One write, so that the replies of different threads do not mix.
    os.write(sys.stdout.fileno(), f"{name} {outcome}\n".encode())


client.start(timeout=60)
for line in sys.stdin:
    threading.Thread(target=serve, args=line.split(), daemon=True).start()
client.stop()
