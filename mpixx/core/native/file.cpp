// The native file's calls on the core.
#include "mpixx/file/file.hpp"

#include <algorithm>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/fault/recovery.hpp"
#include "mpixx/core/io/access.hpp"
#include "mpixx/core/io/atomic_mode.hpp"
#include "mpixx/core/io/lifetime.hpp"
#include "mpixx/core/io/pointers.hpp"
#include "mpixx/core/native/last_copy.hpp"
#include "mpixx/window/window.hpp"

namespace mpixx {
namespace {

using namespace detail;  // NOLINT(google-build-using-namespace)

void close_last_copy(object& state, ending how) {
  const observed_call seen{"file::close"};
  auto& closing = static_cast<file_state&>(state);
  how == ending::orderly ? close_file(closing) : abandon_window(*closing.shared_pointer);
}

positioning positioning_of(file_pointer pointer, bool collective = false) noexcept {
  if (pointer == file_pointer::own) return positioning::individual;
  return collective ? positioning::ordered : positioning::shared;
}

direction direction_of(file_access how) noexcept {
  return how.writes ? direction::write : direction::read;
}

file_place place_of(file_access how) noexcept {
  const auto& [pointer, offset] = how.position;
  return {pointer ? positioning_of(*pointer, how.collective) : positioning::offset, offset};
}

}  // namespace

file::file(const communicator& ranks, const std::string& name, open_mode mode, const info& hints) {
  const observed_call seen{"file"};
  const int truncation = static_cast<int>(mode) & static_cast<int>(open_mode::truncate);
  const int standard = static_cast<int>(mode) ^ truncation;
  state_ = last_copy::share(open_file(ranks.state(), name, standard, hints), close_last_copy);
  if (truncation == 0) return;
  resize(0);
  reset_pointers(*state_, 0);
}

file_state& file::state() const {
  const last_copy* const owner = last_copy::of(state_);
  if (state_ == nullptr || (owner != nullptr && owner->ended())) {
    fail(errc::file, "this file is not open");
  }
  return *state_;
}

void file::close() const {
  if (last_copy* const owner = last_copy::of(state_)) owner->end(ending::orderly);
}

void file::remove(const std::string& name) { delete_file(name); }

void file::revoke() const { detail::revoke(state().comm()); }

bool file::is_revoked() const { return detail::is_revoked(state().comm()); }

status file::access(const buffer& data, file_access how) const {
  return (how.collective ? access_collective : access_independent)(state(), direction_of(how),
                                                                   place_of(how), data);
}

request file::start(const buffer& data, file_access how) const {
  const observed_call seen{how.writes ? "start_write" : "start_read", data.size};
  return (how.collective ? start_collective : start_independent)(state(), direction_of(how),
                                                                 place_of(how), data);
}

void file::set_view(std::int64_t displacement, const datatype& element, const datatype& pattern,
                    std::string_view representation) const {
  detail::set_view(state(), displacement, element.commit(), pattern.commit(), representation, {});
}

void file::set_block_view(std::int64_t displacement, std::int64_t width, datatype::counts extents,
                          datatype::counts block_first, datatype::counts block_extents) const {
  if (block_first.size() != extents.size() || block_extents.size() != extents.size()) {
    fail(errc::dims, "an array of {} dimensions has no block with {} indices and {} extents",
         extents.size(), block_first.size(), block_extents.size());
  }
  const datatype element = datatype::contiguous(width, predefined::byte);
  if (extents.empty()) return set_view(displacement, element, element);
  const bool empty = std::ranges::count(block_extents, 0) != 0;
  set_view(displacement, element,
           empty
               ? datatype::contiguous(0, element)
               : datatype::subarray(extents, block_extents, block_first, array_order::c, element));
}

void file::seek(at offset, file_pointer pointer) const {
  (pointer == file_pointer::own ? detail::seek : seek_shared)(state(), offset.index,
                                                              seek_origin::start);
}

at file::tell(file_pointer pointer) const {
  return at{position_of(state(), positioning_of(pointer))};
}

std::int64_t file::size() const { return size_of(state()); }
info file::hints() const { return state().hints; }
void file::resize(std::int64_t bytes) const { detail::resize(state(), bytes); }
void file::preallocate(std::int64_t bytes) const { detail::preallocate(state(), bytes); }
void file::sync() const {
  const observed_call seen{"file::sync"};
  synchronise(state());
}
void file::set_atomic(bool atomic) const { set_atomicity(state(), atomic); }

void detail::refuse_short_read(std::size_t bytes, std::size_t wanted) {
  fail(errc::io, "the file ends after {} of the {} bytes of the value that was to be read", bytes,
       wanted);
}

}  // namespace mpixx
