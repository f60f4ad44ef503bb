// The native API. Asio is costly to compile, so the `async_` calls also need <mpixx/async.hpp>.
#pragma once

// A compiler lists the chain of includes before an error. These hold our messages about misuse, and
// come first, each before those that include it, so that the chain is short.
// clang-format off
#include "mpixx/detail/standard_library.hpp"
#include "mpixx/type/detail/containers.hpp"
#include "mpixx/type/detail/encodable.hpp"
#include "mpixx/type/detail/bound_buffer.hpp"
#include "mpixx/type/detail/same_elements.hpp"
#include "mpixx/type/detail/reduction_for.hpp"
#include "mpixx/comm/arguments.hpp"
#include "mpixx/comm/detail/forms.hpp"
#include "mpixx/comm/detail/arrivals.hpp"
#include "mpixx/comm/detail/shares.hpp"
#include "mpixx/comm/detail/results.hpp"
#include "mpixx/comm/detail/nested_parts.hpp"
#include "mpixx/comm/detail/nested_reductions.hpp"
#include "mpixx/comm/calls/sends.hpp"
#include "mpixx/comm/detail/alltoall.hpp"
#include "mpixx/file/detail/access.hpp"
#include "mpixx/window/accesses.hpp"
// clang-format on

// IWYU pragma: begin_exports
#include "mpixx/comm/communicator.hpp"
#include "mpixx/comm/environment.hpp"
#include "mpixx/comm/port.hpp"
#include "mpixx/comm/requests.hpp"
#include "mpixx/comm/session.hpp"
#include "mpixx/comm/topologies.hpp"
#include "mpixx/error.hpp"
#include "mpixx/file/file.hpp"
#include "mpixx/gpu/device_memory.hpp"
#include "mpixx/gpu/stream_queue.hpp"
#include "mpixx/info.hpp"
#include "mpixx/type/archive.hpp"
#include "mpixx/type/buffer_map.hpp"
#include "mpixx/type/strided_span.hpp"
#include "mpixx/version.hpp"
#include "mpixx/window/window.hpp"
// IWYU pragma: end_exports

// A program that has included Asio has paid for it already. Its own copy may be too old for us.
#ifdef ASIO_DETAIL_CONFIG_HPP
#include <asio/version.hpp>
#if ASIO_VERSION >= 101800
#include "mpixx/async/detail/standalone.hpp"
#endif
#endif
#ifdef BOOST_ASIO_DETAIL_CONFIG_HPP
#include <boost/version.hpp>
#if BOOST_VERSION >= 107400
#include "mpixx/async/boost.hpp"
#endif
#endif
