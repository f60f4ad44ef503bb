// Compiles only if it finds the Asio and range-v3 that the test expects: the program's own, the
// system's, or ours.
#include <asio/version.hpp>
#include <range/v3/version.hpp>

#ifdef OWN_COPIES
static_assert(ASIO_VERSION == 101200 && RANGE_V3_MINOR == 3, "the installed tree shadows them");
#elif __has_include("/usr/include/asio.hpp")
constexpr int found = ASIO_VERSION;
#undef ASIO_VERSION_HPP
#undef ASIO_VERSION
#include "/usr/include/asio/version.hpp"
static_assert(found == ASIO_VERSION || found >= 103600, "this is neither that Asio nor ours");
static_assert(RANGE_V3_MINOR >= 11, "this is not the tree's copy");
#else
static_assert(ASIO_VERSION >= 103600 && RANGE_V3_MINOR >= 11, "these are not the tree's copies");
#endif
