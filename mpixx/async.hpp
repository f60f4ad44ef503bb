// The native API with its `async_` calls, which take Asio's completion tokens.
#pragma once

#include "mpixx/detail/standard_library.hpp"

// IWYU pragma: begin_exports
#include "mpixx/async/detail/layer.hpp"
#include "mpixx/mpixx.hpp"
// IWYU pragma: end_exports
