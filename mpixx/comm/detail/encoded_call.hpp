// Runs a collective on nested data in any form. The program encodes and decodes, and the library
// moves the bytes, whose sizes it first exchanges.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>

#include "mpixx/comm/detail/composite.hpp"
#include "mpixx/comm/detail/results.hpp"
#include "mpixx/type/archive.hpp"

namespace mpixx::detail {

enum class pattern : std::uint8_t {
  broadcast,
  gather,
  scatter,
  allgather,
  alltoall,
  neighbor_allgather,
  neighbor_alltoall,
  reduce,
  allreduce,
  scan,
  exclusive_scan,
  reduce_scatter,
};

/// What a collective sends, and then what has arrived. Its members are defined in the library, so
/// that a program that has no nested data does not compile them.
struct encoded_call {
  explicit encoded_call(pattern kind, int root = 0, bool in_place = false);
  encoded_call(encoded_call&& other) noexcept;
  ~encoded_call();

  /// Ends one rank's part of `bytes`, in a collective that divides them.
  void end_part();

  /// The number of parts that are due. A reduction has one, and a rank that gets no result none.
  [[nodiscard]] std::size_t parts() const noexcept;
  /// Is false for a part from `proc_null`, for one's own in place, and for the result of an
  /// exclusive scan on the first rank.
  [[nodiscard]] bool has_part(std::size_t index) const noexcept;
  [[nodiscard]] decoder part(std::size_t index) const noexcept;

  pattern kind;
  int root;
  bool in_place;
  byte_vector bytes;
  /// Gives the encoded result of a reduction of two encoded operands.
  std::function<byte_vector(byte_span, byte_span)> combine;
  /// How many elements a returned result has for a part that does not arrive.
  std::size_t absent_elements = 0;

  struct division;
  std::shared_ptr<division> divided;
};

void run_encoded(comm_state& comm, encoded_call& call);
/// `call` must outlive the request.
request start_encoded(comm_state& comm, encoded_call& call);
/// The number of parts into which a collective divides this rank's data, which may be 0.
std::size_t parts_sent(const comm_state& comm, pattern kind, int root);

template <class Target, class Decode>
struct decoded_output {
  static constexpr bool dispensable = false;
  static constexpr bool returned = owning_data<Target>;

  static void expect_reruns() noexcept {}
  static void reload() noexcept {}
  void finish(const status& /*outcome*/) { decode(call, target); }
  auto& result() noexcept { return target; }

  encoded_call call;
  Target target;
  Decode decode;
  bool is_self_contained = !call.combine;
};

template <class Form, class Target, class Decode>
auto deliver(Form form, comm_state& comm, encoded_call&& call, Target&& target, Decode decode) {
  using output = decoded_output<Target, Decode>;
  output out{std::move(call), std::forward<Target>(target), std::move(decode)};
  if constexpr (std::is_same_v<Form, blocking_form>) {
    run_encoded(comm, out.call);
    out.finish({});
    if constexpr (output::returned) return std::move(out.result());
  } else {
    return launch<void>(std::move(form), comm, no_buffer{}, std::move(out),
                        [](comm_state& on, const buffer& /*sent*/, output& held) {
                          return start_encoded(on, held.call);
                        });
  }
}

/// `encode(comm, data)` gives the call. `decode(call, target)` puts what arrived where `result`
/// says, which may be a new `Made` that is returned.
template <class Made, class Form, class Data, class Result, class Encode, class Decode>
auto collect_encoded([[maybe_unused]] Form form, comm_state& comm, Data&& data,
                     [[maybe_unused]] Result result, const Encode& encode, const Decode& decode) {
  constexpr bool persistent = std::is_same_v<Form, persistent_form>;
  if constexpr (!result_choice<Result>) {
    misuse::bare_storage<Result>();
  } else if constexpr (persistent && is_in_place<Result>) {
    return repeat_collective(comm, [=, in = keep_storage(std::forward<Data>(data))](auto& on) {
      return deliver(nonblocking_form{}, on, encode(on, in->data), in->data, decode);
    });
  } else if constexpr (persistent && is_into<Result>) {
    const auto out = keep_storage(std::forward<decltype(result.storage)>(result.storage));
    return repeat_collective(comm, [=, in = keep(std::forward<Data>(data))](auto& on) {
      return deliver(nonblocking_form{}, on, encode(on, in->data), out->data, decode);
    });
  } else if constexpr (is_in_place<Result>) {
    return deliver(std::move(form), comm, encode(comm, data), std::forward<Data>(data), decode);
  } else if constexpr (is_into<Result>) {
    return deliver(std::move(form), comm, encode(comm, data),
                   std::forward<decltype(result.storage)>(result.storage), decode);
  } else {
    check_default_constructor<Made>();
    check_keeps_order<Made>();
    return deliver(std::move(form), comm, encode(comm, data), Made{}, decode);
  }
}

}  // namespace mpixx::detail
