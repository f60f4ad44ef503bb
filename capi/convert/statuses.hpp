// Converts between MPI_Status and the core's status.
//
// The private part is two integers: the low half of the byte count, then its high half shifted
// above the cancelled flag.
#pragma once

#include <cstdint>

#include "capi/convert/constants.hpp"

namespace mpixx::capi {

/// Writes a status, but leaves MPI_ERROR alone, as the standard requires.
[[gnu::always_inline]] inline void write_status(const status& from, MPI_Status& to) noexcept {
  to.MPI_SOURCE = rank_constant(from.source);
  to.MPI_TAG = tag_constant(from.tag);
  to.MPI_internal[0] = static_cast<int>(from.bytes);
  to.MPI_internal[1] = static_cast<int>(from.bytes >> 32 << 1 | (from.cancelled ? 1U : 0U));
}

inline status read_status(const MPI_Status& from) noexcept {
  const std::uint64_t low = static_cast<std::uint32_t>(from.MPI_internal[0]);
  const std::uint64_t high = static_cast<std::uint32_t>(from.MPI_internal[1]);
  return {.source = in::rank({from.MPI_SOURCE, "source"}),
          .tag = in::tag({from.MPI_TAG, "tag"}),
          .bytes = high >> 1 << 32 | low,
          .cancelled = (high & 1) != 0};
}

/// Gives the status pointer, or null if the program ignores the status.
[[gnu::always_inline]] inline MPI_Status* unless_ignored(argument<MPI_Status*> given) {
  return given.value == MPI_STATUS_IGNORE ? nullptr : not_null(given);
}

/// A status output. It is written when the call ends, even if the call fails, since a truncated
/// receive has a status too.
class status_output {
 public:
  [[gnu::always_inline]] explicit status_output(argument<MPI_Status*> given)
      : to_{unless_ignored(given)} {}
  status_output(const status_output&) = delete;
  status_output& operator=(const status_output&) = delete;
  [[gnu::always_inline]] ~status_output() {
    if (used_ && to_ != nullptr) write_status(value_, *to_);
  }

  status& operator*() noexcept {
    used_ = true;
    return value_;
  }

 private:
  MPI_Status* to_;
  bool used_ = false;
  status value_;
};

template <class Status>
Status* real_status(argument<Status*> given) {
  if (given.value == MPI_STATUS_IGNORE) {
    fail(errc::arg, "{} is MPI_STATUS_IGNORE, but this call needs a status", given.name);
  }
  return not_null(given);
}

/// Changes one member of the core's view of a status.
template <class Member>
void update_status(MPI_Status& target, Member status::* member,
                   std::type_identity_t<Member> value) {
  status changed = read_status(target);
  changed.*member = value;
  write_status(changed, target);
}

namespace in {

inline mpixx::status status(argument<const MPI_Status*> given) {
  return read_status(*real_status(given));
}
inline const MPI_Status* raw_status(argument<const MPI_Status*> given) {
  return real_status(given);
}

}  // namespace in

namespace out {

using status = status_output;
inline MPI_Status* raw_status(argument<MPI_Status*> given) { return real_status(given); }

/// Converts the status argument of a call that completes requests, which writes the status itself.
inline MPI_Status* completion(argument<MPI_Status*> given) { return unless_ignored(given); }
inline MPI_Status* completion_array(argument<MPI_Status*> given, int length) {
  return given.value == MPI_STATUSES_IGNORE ? nullptr : elements(given, length).data();
}

}  // namespace out

namespace inout {

using out::raw_status;

}  // namespace inout

}  // namespace mpixx::capi
