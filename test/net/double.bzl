"""What makes a test that has //test/net:libfabric.so.1 as data use it."""

ON_THE_FABRIC_DOUBLE = {
    # ASan would refuse to start behind a preloaded library.
    "ASAN_OPTIONS": "verify_asan_link_order=0",
    # A run path would outrank LD_LIBRARY_PATH.
    "LD_PRELOAD": "test/net/libfabric.so.1",
}
