#!/bin/sh
# Stands in for the test of an example whose library is not installed, and says so.
echo "skipped, as $*" >>"$TEST_WARNINGS_OUTPUT_FILE"
