// The native API. Asio is costly to compile, so the `async_` calls also need <mpixx/async.hpp>.
#pragma once

// IWYU pragma: begin_exports
#include "mpixx/base/error.hpp"
#include "mpixx/base/info.hpp"
#include "mpixx/base/version.hpp"
#include "mpixx/comm/communicator.hpp"
#include "mpixx/comm/requests.hpp"
#include "mpixx/comm/session.hpp"
#include "mpixx/comm/topologies.hpp"
// IWYU pragma: end_exports

// A program that already has Asio has paid for it.
#ifdef ASIO_DETAIL_CONFIG_HPP
#include "mpixx/async/layer.hpp"
#endif
