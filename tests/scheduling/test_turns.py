"""The order of turns, seen from what ran when. Nothing here is timed."""

import threading
import time

import pytest

from pcaserve.engine.threads import map_each
from pcaserve.errors import BusyError
from pcaserve.scheduling import cpus, tasks
from pcaserve.scheduling.scheduler import Scheduler
from tests.support.server import wait_until

MB = 1 << 20


def order_of_turns(waiting, first="a"):
    """`waiting` has each one's name, tenant and seconds used; they queue behind one long turn."""
    one, order = cpus.Cpus(1), []
    held = one.take(first, 0, lambda: None)

    def queue(name, tenant, used):
        turn = one.take(tenant, used, lambda: None)
        order.append(name)
        one.give_back(turn)

    threads = [threading.Thread(target=queue, args=each) for each in waiting]
    for count, thread in enumerate(threads, 1):
        thread.start()
        wait_until(lambda count=count: len(one._waiting) == count, "it to queue")
    one.give_back(held)
    for thread in threads:
        thread.join()
    return order


@pytest.fixture
def no_overruns(monkeypatch):
    monkeypatch.setattr(cpus, "OVERRUN_SECONDS", 60)


def test_short_work_goes_before_long(no_overruns):
    assert order_of_turns([("long", "a", 100), ("short", "a", 0)]) == ["short", "long"]


def test_long_work_does_not_starve(no_overruns, monkeypatch):
    monkeypatch.setattr(cpus, "MOST_DELAY_SECONDS", 0)
    assert order_of_turns([("long", "a", 100), ("short", "a", 0)]) == ["long", "short"]


def test_another_tenant_goes_before_a_busy_one(no_overruns):
    crowd = [(at, "a", 0) for at in range(5)]
    assert order_of_turns([*crowd, ("other", "b", 100)])[0] == "other"


def test_a_turn_that_cannot_end_holds_nobody_up():
    one = cpus.Cpus(1)
    one.take("a", 0, lambda: None)
    assert one.take("b", 0, lambda: None).granted.is_set()


def test_stopping_reaches_every_thread_and_only_then_frees_the_memory():
    scheduler, running, errors = Scheduler(2, 100 * MB), set(), []
    task, may_go_on = scheduler.task("a", 0), threading.Event()

    def endless(name):
        running.add(name)
        tasks.reserve(40 * MB)
        may_go_on.wait()
        while True:
            tasks.checkpoint()
            time.sleep(0.001)

    def run():
        try:
            task.run(lambda: list(map_each(endless, "xy")))
        except tasks.StoppedError as error:
            errors.append(error)

    def is_free():
        try:
            other = scheduler.task("b", 0)
            other.run(tasks.reserve, 90 * MB)
        except BusyError:
            return False
        other.close()
        return True

    thread = threading.Thread(target=run)
    thread.start()
    wait_until(lambda: len(running) == 2 and not is_free(), "both to start")
    task.close()
    assert not is_free()
    may_go_on.set()
    thread.join()
    assert errors
    wait_until(is_free, "the memory", 10)
