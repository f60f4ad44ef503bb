// Checks reductions, and applies them to buffers of any layout.
#include "mpixx/core/reduce/reduction.hpp"

#include <algorithm>
#include <array>
#include <climits>

#include "mpixx/core/base/findings.hpp"
#include "mpixx/core/datatype/copy/bounce.hpp"
#include "mpixx/core/datatype/derived_type.hpp"
#include "mpixx/core/datatype/device/device_copy.hpp"
#include "mpixx/core/datatype/device/device_staging.hpp"
#include "mpixx/type/detail/reduction_for.hpp"

namespace mpixx {

reduction::reduction(function combine, bool commutative)
    : function_{std::make_shared<const function>(std::move(combine))}, commutative_{commutative} {}

namespace detail {

void refuse_arithmetic_on_bytes(predefined_reduction operation) {
  fail(errc::op,
       "{} cannot combine a class that travels as bytes, since its numbers are unknown\n"
       "  pass numbers, or in a collective a function such as std::plus{{}}",
       name_of(operation));
}

}  // namespace detail

std::string_view name_of(predefined_reduction operation) noexcept {
  static constexpr std::array<std::string_view, 14> names{
      "MPI_SUM",  "MPI_MIN", "MPI_MAX",  "MPI_PROD",   "MPI_BAND",   "MPI_BOR",     "MPI_BXOR",
      "MPI_LAND", "MPI_LOR", "MPI_LXOR", "MPI_MINLOC", "MPI_MAXLOC", "MPI_REPLACE", "MPI_NO_OP"};
  return names[static_cast<std::size_t>(operation)];
}

namespace detail {
namespace {

std::string_view operands_of(predefined_reduction operation) {
  using enum predefined_reduction;
  if (operation == sum || operation == prod) return "integer, floating-point and complex types";
  if (operation == min || operation == max) return "integer and floating-point types";
  if (operation <= bxor) return "integer types and MPI_BYTE";
  if (operation <= lxor) return "integer types and logical types";
  return "pair types such as MPI_DOUBLE_INT";
}

[[noreturn]] void refuse(predefined_reduction operation, const type_state& type) {
  if (!type.element) {
    fail(errc::op,
         "{} is not defined for {}, which mixes basic types\n"
         "  a predefined operation needs data of one predefined type",
         name_of(operation), description_of(type));
  }
  fail(errc::op, "{} is not defined for {}\n  it applies to {}", name_of(operation),
       description_of(type), operands_of(operation));
}

[[gnu::cold]] void check_bytes_as_numbers(predefined_reduction operation, const type_state& type) {
  using enum predefined_reduction;
  const bool is_bitwise = operation >= band && operation <= bxor;
  if (type.size != 0 && operation < replace &&
      (type.element == predefined::character ||
       (type.element == predefined::byte && !is_bitwise))) {
    tolerate("{} is not defined for {}", name_of(operation), description_of(type));
  }
}

void check_operands(predefined_reduction operation, const type_state& type) {
  if (type.size != 0 && (!type.element || kernel_for(operation, *type.element) == nullptr)) {
    refuse(operation, type);
  }
  if (inspecting.checks) check_bytes_as_numbers(operation, type);
}

void call_user(const reduction::function& function, const buffer& in, const buffer& inout) {
  const type_state& type = *inout.type;
  const std::int64_t count = inout.count();
  for (std::int64_t done = 0; done < count; done += INT_MAX) {
    function(displaced(in.base, done * type.extent), displaced(inout.base, done * type.extent),
             std::min<std::int64_t>(INT_MAX, count - done), type);
  }
}

void call_user_on_host(const reduction::function& function, const buffer& in, const buffer& inout) {
  const host_copy right{inout};
  call_user(function, host_copy{in}.data, right.data);
  right.write_back();
}

}  // namespace

void check(const reduction& operation, const type_state& type) {
  const auto known = operation.as_predefined();
  if (!known) return;
  if (*known >= predefined_reduction::replace) {
    fail(errc::op, "{} is only for one-sided accumulates", name_of(*known));
  }
  check_operands(*known, type);
}

void check_accumulate(const reduction& operation, const type_state& type) {
  const auto known = operation.as_predefined();
  if (!known) fail(errc::op, "an accumulate takes only predefined operations, such as MPI_SUM");
  check_operands(*known, type);
}

void reduce(const reduction& operation, const buffer& in, const buffer& inout) {
  if (inout.size == 0) return;
  if (const auto* function = operation.user_function()) {
    call_user_on_host(*function, in, inout);
  } else if (in.is_host_run()) {
    accumulate(operation, {in.first(), inout.size}, inout, 0);
  } else if (!update_on_device(in, inout, inout.size, *operation.as_predefined())) {
    const bool with_device = in.kind != memory_kind::host || inout.kind != memory_kind::host;
    in_pieces(inout.size, inout.type->element_size, with_device,
              [&](std::size_t offset, std::span<std::byte> piece) {
                pack(in, offset, piece);
                accumulate(operation, piece, inout, offset);
              });
  }
}

void accumulate(const reduction& operation, std::span<const std::byte> packed, const buffer& to,
                std::size_t offset) {
  const auto known = operation.as_predefined();
  if (packed.empty() || known == predefined_reduction::no_op) return;
  if (known == predefined_reduction::replace) return unpack(packed, to, offset);

  const type_state& type = *to.type;
  const kernel combine = known && type.element ? kernel_for(*known, *type.element) : nullptr;
  if (combine == nullptr) return check_accumulate(operation, type);
  if (to.is_host_run()) {
    std::byte* const target = to.first() + offset;
    combine(packed.data(), target, target, packed.size() / type.element_size);
    return;
  }
  if (to.kind == memory_kind::device && reduces_on_device(type)) {
    return device_writer{to, offset, packed.size(), *known}.write(packed);
  }
  // Gathering first lets the kernel run on whole vectors, however short the runs are.
  in_pieces(packed.size(), type.element_size, to.kind != memory_kind::host,
            [&](std::size_t done, std::span<std::byte> piece) {
              pack(to, offset + done, piece);
              combine(&packed[done], piece.data(), piece.data(), piece.size() / type.element_size);
              unpack(piece, to, offset + done);
            });
}

}  // namespace detail
}  // namespace mpixx
