"""The only retry that the tests have: see harness.statistical."""
import time

import pytest
from _pytest.runner import runtestprotocol

from harness import UnluckySample

MOST_TRIES = 3
# A virtual machine's stalls come in bursts, so a try that follows at once would often meet the same one.
REST_SECONDS = 4


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(call):
    (yield).get_result().was_unlucky = bool(call.excinfo and call.excinfo.errisinstance(UnluckySample))


def pytest_runtest_protocol(item, nextitem):
    """Runs a test again, from its set-up on, if an assertion that is marked as statistical failed."""
    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    for tries in range(1, MOST_TRIES + 1):
        reports = runtestprotocol(item, log=False, nextitem=nextitem)
        failures = [report for report in reports if report.failed]
        if not failures or tries == MOST_TRIES or not all(report.was_unlucky for report in failures):
            break
        print(f"\nRETRIED {item.nodeid}: {failures[0].longrepr.reprcrash.message.splitlines()[0]}")
        time.sleep(REST_SECONDS * tries)
    for report in reports:
        item.ihook.pytest_runtest_logreport(report=report)
    item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
    return True
