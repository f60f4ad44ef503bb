"""Prints `N passed, N failed` for a Bazel test run: count_tests.py BUILD_EVENTS BAZEL_STATUS."""

import json
import sys
from pathlib import Path
from urllib.request import urlopen


def main() -> int:
    events = [json.loads(line) for line in Path(sys.argv[1]).read_text().splitlines()]
    # Bazel shows these nowhere. A test that cannot run on this machine says so in one.
    for event in events:
        for file in event.get("testResult", {}).get("testActionOutput", []):
            if file["name"] == "test.warnings":
                print(
                    event["id"]["testResult"]["label"], urlopen(file["uri"]).read().decode().strip()
                )
    outcomes = [event.get("testSummary", {}) for event in events if "testSummary" in event["id"]]
    passed = sum(outcome.get("overallStatus") == "PASSED" for outcome in outcomes)
    # A run that broke before any test did is a failure too.
    failed = max(len(outcomes) - passed, int(sys.argv[2] != "0"))
    print(f"{passed} passed, {failed} failed")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
