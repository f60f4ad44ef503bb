"""Prints `N passed, N failed` for a Bazel test run: count_tests.py BUILD_EVENTS BAZEL_STATUS."""

import json
import sys
from pathlib import Path


def main() -> int:
    events = [json.loads(line) for line in Path(sys.argv[1]).read_text().splitlines()]
    outcomes = [event.get("testSummary", {}) for event in events if "testSummary" in event["id"]]
    passed = sum(outcome.get("overallStatus") == "PASSED" for outcome in outcomes)
    # A run that broke before any test did is a failure too.
    failed = max(len(outcomes) - passed, int(sys.argv[2] != "0"))
    print(f"{passed} passed, {failed} failed")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
