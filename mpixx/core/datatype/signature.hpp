// A type's signature: the sequence of basic types in its stream. A pair is two basic types.
#pragma once

#include <cstdint>
#include <functional>

#include "mpixx/type/detail/type_state.hpp"

namespace mpixx::detail {

std::int64_t basic_elements_of(const type_state& type) noexcept;

/// The bytes that one element takes in external32.
std::int64_t external_size_of(const type_state& type) noexcept;

/// Takes `count` consecutive basic elements, at least one. The next call may name the same type.
using signature_visitor = std::function<void(predefined basic, std::int64_t count)>;

/// Visits the signature of `count` elements of `type`, in order. It stops soon after it has visited
/// `bytes` bytes.
void visit_signature(const type_state& type, std::int64_t count, const signature_visitor& visit,
                     std::int64_t bytes = INT64_MAX);

}  // namespace mpixx::detail
