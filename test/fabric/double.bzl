"""What makes a test that has //test/fabric:libfabric.so.1 as data use it."""

# A run path would outrank LD_LIBRARY_PATH.
ON_THE_FABRIC_DOUBLE = {"LD_PRELOAD": "test/fabric/libfabric.so.1"}
