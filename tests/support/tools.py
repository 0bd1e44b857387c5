"""Python tools for tests and benchmarks. A real worker finds them through STEPWELL_MODULES."""

import time

from workflows.sdk import tool


@tool("test.nothing")
def nothing(input, context):
    return None


@tool("test.echo")
def echo(input, context):
    return input


@tool("test.slow")
def slow(input, context):
    began = time.time()
    time.sleep(0.2)
    return [began, time.time()]


@tool("test.time")
def tell_time(input, context):
    return time.time()
