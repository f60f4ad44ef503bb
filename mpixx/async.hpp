// The native API with its `async_` calls, which take Asio's completion tokens.
#pragma once

// clang-format off
#include "mpixx/detail/standard_library.hpp"
#include <asio/version.hpp>
// clang-format on

#if ASIO_VERSION < 103300
// A missing header ends the compilation before parts of two versions of Asio are mixed.
#include <mpixx: the async_ calls need Asio 1.33 or later, and an older one is on the include path>
#endif

// IWYU pragma: begin_exports
#include "mpixx/async/async_wait.hpp"
#include "mpixx/mpixx.hpp"
// IWYU pragma: end_exports
