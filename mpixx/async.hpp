// The native API with its `async_` calls, which take Asio's completion tokens.
#pragma once

// IWYU pragma: begin_exports
#include "mpixx/async/layer.hpp"
#include "mpixx/mpixx.hpp"
// IWYU pragma: end_exports
