// The process's handle tables. They are in the core, so that every binding sees the same handles.
#pragma once

#include <memory>

#include "mpixx/comm/detail/point_to_point.hpp"
#include "mpixx/core/comm/session_state.hpp"
#include "mpixx/core/handle/error_handler.hpp"
#include "mpixx/core/handle/handle_table.hpp"
#include "mpixx/core/io/file_state.hpp"
#include "mpixx/core/rma/window_state.hpp"
#include "mpixx/info.hpp"
#include "mpixx/type/datatype.hpp"
#include "mpixx/type/reduction.hpp"

namespace mpixx::detail {

struct handle_tables {
  /// Infos, error handlers and sessions stay concurrent: any thread may make them at any time.
  void set_concurrent(bool concurrent) noexcept;

  handle_table<request, handle_kind::request> requests;
  handle_table<std::shared_ptr<comm_state>, handle_kind::communicator> communicators;
  handle_table<std::shared_ptr<window_state>, handle_kind::window> windows;
  handle_table<std::shared_ptr<file_state>, handle_kind::file> files;
  handle_table<std::shared_ptr<session_state>, handle_kind::session> sessions;
  handle_table<datatype, handle_kind::datatype> datatypes;
  handle_table<reduction, handle_kind::reduction> reductions;
  handle_table<group, handle_kind::group> groups;
  handle_table<matched_message, handle_kind::message> messages;
  handle_table<attribute_key*, handle_kind::attribute_key> attribute_keys;
  handle_table<info, handle_kind::info> infos;
  handle_table<std::shared_ptr<const error_handler>, handle_kind::error_handler> error_handlers;
};

extern constinit handle_tables handles;

}  // namespace mpixx::detail
