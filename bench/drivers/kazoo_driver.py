"""Runs the benchmark's workloads on kazoo.

process.go has the protocol. A sample is counted as in workers.go, window.go and exclusion.go.
Times are in nanoseconds.
"""

import json
import os
import platform
import queue
import random
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

from kazoo.client import KazooClient
from kazoo.version import __version__ as kazoo_version

now = time.perf_counter_ns


class Sample:
    """One run of a plan, with a thread for each worker."""

    def __init__(self, plan, clients):
        self.plan = plan
        self.clients = clients
        self.start = 0
        self.gate = threading.Event()
        self.outcomes = queue.SimpleQueue()
        self.mutex = threading.Lock()  # guards the writes to the rest
        self.inside = [0] * plan.keys
        self.by_client = [0] * len(clients)
        self.waits = []
        self.grants = self.opened = self.closed = self.held = self.violations = 0

    def run(self):
        workers = len(self.clients) * self.plan.per_client
        for worker in range(workers):
            threading.Thread(target=self.report, args=(worker,), daemon=True).start()
        self.start = now()
        self.gate.set()
        for _ in range(workers):
            if error := self.outcomes.get():
                raise error
        return {
            "window_ns": self.closed - self.opened,
            "by_client": self.by_client,
            "held_ns": self.held,
            "grants": self.grants,
            "violations": self.violations,
            "waits_ns": self.waits,
        }

    def report(self, worker):
        self.gate.wait()
        try:
            self.outcomes.put(self.work(worker))
        except Exception as error:
            self.outcomes.put(error)

    def work(self, worker):
        plan = self.plan
        client = worker // plan.per_client
        locks = {}  # kept by key, since a new kazoo lock first asks whether its directory exists
        turn = 0
        while not self.closed:
            key = random.randrange(plan.keys) if plan.keying == "shared" else worker
            if key not in locks or plan.keying == "fresh":
                locks[key] = self.new_lock(self.clients[client], key, turn)
            turn += 1

            began = now() - self.start
            with locks[key]:
                granted = now() - self.start
                number, counted = self.enter(key, granted)
                held = self.hold(plan.slow_hold if number <= plan.slow_grants else plan.hold)
                with self.mutex:
                    self.inside[key] -= 1
                    if counted:
                        self.by_client[client] += 1
                        self.held += held

            starved = self.closed and granted >= self.closed
            if self.opened and (began >= self.opened or starved):
                self.waits.append(granted - max(began, self.opened))

    def new_lock(self, client, key, turn):
        path = f"{self.plan.dir}/k{key}"
        if self.plan.keying == "fresh":
            path += f"-{self.plan.serial}-{turn}"
        if self.plan.kind == "semaphore":
            return client.Semaphore(path, max_leases=self.plan.limit)
        return client.Lock(path)

    def enter(self, key, granted):
        """Notes a grant, and returns its number and whether it falls in the window."""
        plan = self.plan
        with self.mutex:
            self.inside[key] += 1
            if self.inside[key] > plan.limit:
                self.violations += 1
            self.grants += 1
            counted = self.opened and not self.closed
            if self.grants % plan.stride == 0:
                if not self.opened and self.grants >= plan.ramp_count and granted >= plan.ramp:
                    self.opened = granted
                elif counted and granted - self.opened >= plan.length:
                    self.closed = granted
            return self.grants, counted

    def hold(self, length):
        if not length:
            return 0
        start = now()
        while (elapsed := now() - start) < length:
            if (nap := length - elapsed - self.plan.hold_spin) > 0:
                time.sleep(nap / 1e9)
        return elapsed


def connect(server):
    client = KazooClient(hosts=server)
    client.start()
    return client


def disconnect(client):
    client.stop()
    client.close()


def in_parallel(function, items):
    with ThreadPoolExecutor(32) as pool:
        return list(pool.map(function, items))


def serve():
    clients = []
    for line in sys.stdin:
        verb, *fields = line.split()
        pairs = (field.split("=", 1) for field in fields)
        args = SimpleNamespace(**{name: int(value) if value.isdigit() else value for name, value in pairs})
        reply = {}
        if verb == "version":
            reply["version"] = f"{kazoo_version} on Python {platform.python_version()}"
        elif verb == "open":
            servers = args.servers.split(",")
            clients = in_parallel(connect, (servers[i % len(servers)] for i in range(args.clients)))
        elif verb == "run":
            reply = Sample(args, clients).run()
        elif verb == "close":
            in_parallel(disconnect, clients)
            clients = []
        else:
            raise ValueError(f"unknown verb {verb}")
        print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    try:
        serve()
    except Exception as failure:
        print(json.dumps({"error": repr(failure)}), flush=True)
        os._exit(1)  # kazoo's exit handlers would wait for the workers that are stuck
