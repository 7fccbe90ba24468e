"""Runs the benchmark's workloads on kazoo.

process.go has the protocol. A sample is counted as in workers.go, window.go, offer.go and exclusion.go.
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
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from types import SimpleNamespace

from kazoo.client import KazooClient
from kazoo.exceptions import LockTimeout
from kazoo.version import __version__ as kazoo_version

now = time.perf_counter_ns


class Sample:
    """What both kinds of sample have: the locks, the holds and the check of exclusion."""

    def __init__(self, plan, clients):
        self.plan = plan
        self.clients = clients
        self.start = 0
        self.outcomes = queue.SimpleQueue()  # for each thread, its error or None
        self.mutex = threading.Lock()  # guards the writes to the rest, in subclasses too
        self.inside = [0] * plan.keys
        self.idle = defaultdict(list)  # locks are kept, since a new one first asks whether its directory exists
        self.grants = self.violations = 0

    def now(self):
        return now() - self.start

    def spawn(self, function, argument):
        def report():
            try:
                self.outcomes.put(function(argument))
            except Exception as error:
                self.outcomes.put(error)

        threading.Thread(target=report, daemon=True).start()

    def take(self, stack, client, keys, suffix="", due=None):
        """Locks the keys one after another, until stack closes. Raises LockTimeout at the time due."""
        for key in keys:
            path = f"{self.plan.dir}/k{100_000 + key}{suffix}"
            with self.mutex:
                idle = [] if suffix else self.idle[client, key]
                lock = idle.pop() if idle else self.new_lock(self.clients[client], path)
            stack.callback(idle.append, lock)
            if not lock.acquire(timeout=due and max(due - self.now(), 1) / 1e9):
                raise LockTimeout(path)
            stack.callback(lock.release)

    def new_lock(self, client, path):
        if self.plan.kind == "semaphore":
            return client.Semaphore(path, max_leases=self.plan.limit)
        return client.Lock(path)

    def enter(self, keys):
        """Returns the grant's number in the sample."""
        with self.mutex:
            for key in keys:
                self.inside[key] += 1
                self.violations += self.inside[key] > self.plan.limit
            self.grants += 1
            return self.grants

    def leave(self, keys):
        with self.mutex:
            for key in keys:
                self.inside[key] -= 1

    def hold(self, number):
        """Stays as long as the grant with that number should, and returns the time that it took."""
        plan = self.plan
        length = max(plan.hold, plan.slow_hold) if number <= plan.slow_grants else plan.hold
        start = now()
        while (elapsed := now() - start) < length:
            if (nap := length - elapsed - plan.hold_spin) > 0:
                time.sleep(nap / 1e9)
        return elapsed


class ClosedLoop(Sample):
    """One run of a plan, with a thread for each worker."""

    def __init__(self, plan, clients):
        super().__init__(plan, clients)
        self.gate = threading.Event()
        self.by_client = [0] * len(clients)
        self.waits = []
        self.opened = self.closed = self.held = 0

    def run(self):
        for worker in range(self.plan.workers):
            self.spawn(self.work, worker)
        self.start = now()
        self.gate.set()
        for _ in range(self.plan.workers):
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

    def work(self, worker):
        plan = self.plan
        client = worker % len(self.clients)
        keys = [worker, plan.keys - 1] if plan.keying == "cart" else [worker]
        turn = 0
        self.gate.wait()
        while not self.closed:
            if plan.keying == "shared":
                keys = sorted(random.sample(range(plan.keys), plan.pick))
            turn += 1

            began = self.now()
            with ExitStack() as stack:
                self.take(stack, client, keys, f"-{plan.serial}-{turn}" if plan.keying == "fresh" else "")
                granted = self.now()
                number = self.enter(keys)
                counted = self.move_window(number, granted)
                held = self.hold(number)
                self.leave(keys)

            with self.mutex:
                if counted:
                    self.by_client[client] += 1
                    self.held += held
                starved = self.closed and granted >= self.closed
                if self.opened and (began >= self.opened or starved):
                    self.waits.append(granted - max(began, self.opened))

    def move_window(self, number, granted):
        """Returns whether the grant falls in the window."""
        plan = self.plan
        with self.mutex:
            counted = self.opened and not self.closed
            if number % plan.stride == 0:
                if not self.opened and number >= plan.ramp_count and granted >= plan.ramp:
                    self.opened = granted
                elif counted and granted - self.opened >= plan.length:
                    self.closed = granted
            return counted


class OpenLoop(Sample):
    """One run of a schedule, with a thread for each call. Calls that outlast it end when their clients close."""

    def __init__(self, plan, clients):
        super().__init__(plan, clients)
        self.calls = [[int(field) for field in call.split(":")] for call in plan.calls.split(";")]
        self.began = [0] * len(self.calls)
        self.granted = [0] * len(self.calls)

    def run(self):
        self.start = now()
        for i, (at, *_) in enumerate(self.calls):
            time.sleep(max(at - self.now(), 0) / 1e9)
            self.spawn(self.make, i)
        with suppress(queue.Empty):
            for _ in self.calls:
                if error := self.outcomes.get(timeout=max(self.plan.end - self.now(), 0) / 1e9):
                    raise error
        with self.mutex:
            return {"began_ns": self.began.copy(), "granted_ns": self.granted.copy(), "violations": self.violations}

    def make(self, i):
        at, client, *keys = self.calls[i]
        due, began = at + self.plan.deadline, self.now()
        with suppress(LockTimeout), ExitStack() as stack:
            self.take(stack, client, keys, due=due)
            granted = self.now()
            number = self.enter(keys)
            if granted <= due:
                with self.mutex:
                    self.began[i], self.granted[i] = began, granted
                self.hold(number)
            self.leave(keys)


def connect(servers):
    client = KazooClient(hosts=servers)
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
            targets = args.targets.split(";")
            clients = in_parallel(connect, (targets[i % len(targets)] for i in range(args.clients)))
        elif verb == "run":
            reply = ClosedLoop(args, clients).run()
        elif verb == "offer":
            reply = OpenLoop(args, clients).run()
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
