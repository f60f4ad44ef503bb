// Errors that name their window or file, so that the bindings can find its error handler.
#pragma once

#include <memory>
#include <utility>

#include "mpixx/error.hpp"

namespace mpixx::detail {

/// A base of what a call throws if its arguments do not lead to the object, as with a request.
template <class Owner>
struct raised_on {
  std::shared_ptr<Owner> owner;
};

template <class Error, class Owner>
struct error_of final : Error, raised_on<Owner> {
  error_of(const Error& cause, std::shared_ptr<Owner> named)
      : Error{cause}, raised_on<Owner>{std::move(named)} {}
};

/// Throws a copy of `cause` that is also `raised_on` the owner.
template <class Owner>
[[noreturn]] void raise_on(std::shared_ptr<Owner> owner, const error& cause) {
  if (const auto* const fault = dynamic_cast<const process_failure*>(&cause)) {
    throw error_of{*fault, std::move(owner)};
  }
  throw error_of{cause, std::move(owner)};
}

/// Gives null unless the error names an object of this kind.
template <class Owner>
std::shared_ptr<Owner> owner_of(const error& problem) noexcept {
  const auto* const named = dynamic_cast<const raised_on<Owner>*>(&problem);
  return named != nullptr ? named->owner : nullptr;
}

}  // namespace mpixx::detail
