// Compiles only if it finds the Asio and range-v3 that the test expects: the program's own, the
// system's, or ours.
#include <asio/version.hpp>
#include <range/v3/version.hpp>

#ifdef OWN_COPIES
static_assert(ASIO_VERSION == 101200 && RANGE_V3_MINOR == 3, "the installed tree shadows them");
#elif __has_include("/usr/include/asio.hpp")
static_assert(RANGE_V3_MINOR >= 11, "this is not the tree's copy");
#else
static_assert(ASIO_VERSION >= 103600 && RANGE_V3_MINOR >= 11, "these are not the tree's copies");
#endif
