"""Sums up a Bazel test run: count_tests.py BUILD_EVENTS BAZEL_STATUS.

A test that cannot run on this machine says so in its warnings, which Bazel shows nowhere. A line
that starts with "skipped, as" is about the whole target, and other lines about one of its tests.
"""

import json
import sys
from pathlib import Path
from urllib.request import urlopen


def main() -> int:
    events = [json.loads(line) for line in Path(sys.argv[1]).read_text().splitlines()]
    skips = [
        (event["id"]["testResult"]["label"], line)
        for event in events
        for file in event.get("testResult", {}).get("testActionOutput", [])
        if file["name"] == "test.warnings"
        for line in urlopen(file["uri"]).read().decode().splitlines()
    ]
    not_run = {label for label, line in skips if line.startswith("skipped, as")}
    outcomes = [
        event.get("testSummary", {}).get("overallStatus")
        for event in events
        if "testSummary" in event["id"] and event["id"]["testSummary"]["label"] not in not_run
    ]
    passed = outcomes.count("PASSED")
    # A run that broke before any test did is a failure too.
    failed = max(len(outcomes) - passed, int(sys.argv[2] != "0"))
    for label, line in skips:
        print(label, line)
    print(f"{len(skips)} skipped\n{passed} passed, {failed} failed")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
