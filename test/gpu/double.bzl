"""What makes a test that has //test/gpu:libcuda.so.1 as data find it."""

ON_THE_DOUBLE = {"LD_LIBRARY_PATH": "test/gpu"}
