// Checks reductions, and applies them to buffers of any layout.
#include "mpixx/type/reduction.hpp"

#include <algorithm>
#include <array>
#include <climits>
#include <vector>

#include "mpixx/base/fail.hpp"
#include "mpixx/type/copy.hpp"
#include "mpixx/type/derived_type.hpp"
#include "mpixx/type/device_copy.hpp"
#include "mpixx/type/device_staging.hpp"

namespace mpixx {

std::string_view name_of(predefined_reduction operation) noexcept {
  static constexpr std::array<std::string_view, 14> names{
      "MPI_SUM",  "MPI_MIN", "MPI_MAX",  "MPI_PROD",   "MPI_BAND",   "MPI_BOR",     "MPI_BXOR",
      "MPI_LAND", "MPI_LOR", "MPI_LXOR", "MPI_MINLOC", "MPI_MAXLOC", "MPI_REPLACE", "MPI_NO_OP"};
  return names[static_cast<std::size_t>(operation)];
}

namespace detail {
namespace {

constexpr std::size_t bounce_bytes = 4096;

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

void check_operands(predefined_reduction operation, const type_state& type) {
  if (type.size != 0 && (!type.element || kernel_for(operation, *type.element) == nullptr)) {
    refuse(operation, type);
  }
}

/// Calls `step(offset, scratch)` for pieces of a stream that hold whole predefined elements.
template <class Step>
void in_pieces(const buffer& data, std::size_t bytes, Step step) {
  alignas(64) std::array<std::byte, bounce_bytes> small;  // NOLINT(*-member-init)
  std::vector<std::byte> large(
      data.kind == memory_kind::host ? 0 : std::min(bytes, device_bounce_bytes));
  const std::span<std::byte> bounce = large.empty() ? std::span<std::byte>{small} : large;
  const std::size_t piece = bounce.size() - bounce.size() % data.type->element_size;
  for (std::size_t done = 0; done < bytes; done += piece) {
    step(done, std::span{bounce.data(), std::min(piece, bytes - done)});
  }
}

void call_user(const reduction::function& function, const buffer& in, const buffer& inout) {
  const type_state& type = *inout.type;
  const std::int64_t count = inout.count();
  for (std::int64_t done = 0; done < count; done += INT_MAX) {
    function(displaced(in.base, done * type.extent), displaced(inout.base, done * type.extent),
             std::min<std::int64_t>(INT_MAX, count - done), type);
  }
}

/// A buffer's data in host memory, laid out as before, for a user's operation to work on.
class host_copy {
 public:
  explicit host_copy(const buffer& original) : data{original} {
    if (original.kind == memory_kind::host) return;
    // Members stay as aligned as they were, and there is room for the last struct's padding.
    constexpr std::int64_t alignment = alignof(std::max_align_t);
    const auto [lower, upper] = footprint_of(original.count(), *original.type);
    const std::int64_t start = lower & -alignment;
    memory_ = std::make_unique_for_overwrite<std::byte[]>(upper - start + 4 * alignment);
    data.base = displaced(memory_.get(), -start);
    data.kind = memory_kind::host;
    copy(original, data, data.size);
  }

  buffer data;

 private:
  std::unique_ptr<std::byte[]> memory_;
};

void call_user_on_host(const reduction::function& function, const buffer& in, const buffer& inout) {
  const host_copy right{inout};
  call_user(function, host_copy{in}.data, right.data);
  if (inout.kind != memory_kind::host) copy(right.data, inout, inout.size);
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
    in_pieces(in.kind != memory_kind::host ? in : inout, inout.size,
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
  in_pieces(to, packed.size(), [&](std::size_t done, std::span<std::byte> piece) {
    pack(to, offset + done, piece);
    combine(&packed[done], piece.data(), piece.data(), piece.size() / type.element_size);
    unpack(piece, to, offset + done);
  });
}

}  // namespace detail
}  // namespace mpixx
