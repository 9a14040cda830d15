"""A pytest plugin that keeps the tests that run on a GPU."""

import pytest


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="a skipped test fails")


def uses_gpu(test):
    parameters = test.callspec.params if hasattr(test, "callspec") else {}
    on_gpu = "cuda" in [value for value in parameters.values() if isinstance(value, str)]
    return on_gpu or any("gpu" in name for name in test.fixturenames)


def pytest_collection_modifyitems(config, items):
    config.hook.pytest_deselected(items=[test for test in items if not uses_gpu(test)])
    items[:] = filter(uses_gpu, items)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome, report.longrepr = "failed", report.longrepr[2]
    return report
