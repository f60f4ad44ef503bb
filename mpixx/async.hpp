// The native API with its `async_` calls, which take Asio's completion tokens: those of Boost.Asio
// if the program has included that, and else those of standalone Asio.
#pragma once

// IWYU pragma: begin_exports
#ifdef BOOST_ASIO_DETAIL_CONFIG_HPP
#include "mpixx/async/boost.hpp"
#else
// clang-format off
#include "mpixx/detail/standard_library.hpp"
#include <asio/version.hpp>
// clang-format on

#if ASIO_VERSION < 101800
// A missing header ends the compilation before parts of two versions of Asio are mixed.
#include <mpixx: the async_ calls need Asio 1.18 or later, and an older one is on the include path>
#endif

#include "mpixx/async/detail/standalone.hpp"
#include "mpixx/mpixx.hpp"
#endif
// IWYU pragma: end_exports
