// What native collectives share: where their results go, and how buffers divide among ranks.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

#include "mpixx/comm/calls/forms.hpp"
#include "mpixx/comm/collectives.hpp"

namespace mpixx::detail {

/// The core's three calls, compiled into the library for each description: making their variant
/// would cost every program a tenth of its compile time.
template <class What>
struct collective_forms {
  static void run(comm_state& comm, What&& what);
  static request start(comm_state& comm, What&& what);
  static request persistent(comm_state& comm, What&& what);
};

[[noreturn]] void refuse_division(std::int64_t elements, std::size_t parts);
[[noreturn]] void refuse_block_size(const buffer& own, const buffer& block);

inline blocks equal_blocks(const buffer& whole, std::size_t parts) {
  if (parts == 0) return {};
  const auto count = static_cast<std::size_t>(whole.count());
  if (count % parts != 0) refuse_division(whole.count(), parts);
  return blocks{buffer{whole.base, static_cast<std::int64_t>(count / parts), *whole.type}};
}

/// Within one group, every block is as large as this rank's own.
inline blocks blocks_like(const comm_state& comm, const buffer& own, const buffer& whole,
                          std::size_t parts) {
  blocks result = equal_blocks(whole, parts);
  if (parts != 0 && !comm.is_inter() && own.size * parts != whole.size) {
    refuse_block_size(own, result[0]);
  }
  return result;
}

/// Refuses a remainder.
counts equal_counts(std::int64_t elements, std::size_t parts);

// These four refuse a wrong number of counts, and negative ones.

/// How many elements a buffer needs for them.
std::size_t elements_needed(const counts& shares, std::size_t parts);
/// Refuses a block that does not lie in `whole`.
blocks counted_blocks(const buffer& whole, const counts& shares, std::size_t parts);
/// The first element of each part, likewise.
std::vector<std::int64_t> starts_of(const counts& shares, std::size_t parts, std::int64_t elements);

/// For a reduction, whose parts follow each other. Gives the size of `rank`'s, in bytes.
std::size_t share_of(const buffer& whole, const counts& shares, int parts, int rank);

/// A block for each of several buffers that the caller keeps.
template <buffer_use Use, class Parts>
blocks listed_blocks(Parts& parts) {
  using part = std::ranges::range_reference_t<Parts&>;
  static_assert(direct_data<part> && bound_buffer<part, Use>::dispensable,
                "mpixx: each rank's part is a value, a contiguous range or a typed_span");
  std::vector<buffer> listed;
  if constexpr (std::ranges::sized_range<Parts&>) listed.reserve(std::ranges::size(parts));
  for (auto&& each : parts) listed.push_back(buffer_of(each));
  return blocks{std::move(listed)};
}

inline std::size_t ranks_addressed(const comm_state& comm) noexcept {
  return static_cast<std::size_t>(comm.remote.size());
}

// An output is opened with what the call needs of it, by which only a made one sizes itself.

template <class Storage, buffer_shape Shape>
struct storage_output : write_buffer<Storage, Shape> {
  using write_buffer<Storage, Shape>::write_buffer;

  buffer open_for(std::size_t /*bytes*/) { return this->open(); }
  blocks open_for(const counts& shares, std::size_t parts) {
    return counted_blocks(this->open(), shares, parts);
  }
  void finish(const status& /*outcome*/) { this->store(std::numeric_limits<std::size_t>::max()); }
  auto& result() noexcept { return this->data(); }
};

template <class T>
struct made_output : storage_output<T, buffer_shape::packed> {
  made_output() : storage_output<T, buffer_shape::packed>{T{}} {}

  buffer open_for([[maybe_unused]] std::size_t bytes) {
    if constexpr (resizable_data<T>) this->data().resize(this->elements_in(bytes));
    return this->open();
  }
  blocks open_for(const counts& shares, std::size_t parts) {
    const std::size_t size = elements_needed(shares, parts);
    this->data() = T{shares};
    this->data().resize(size);
    return counted_blocks(this->open(), shares, parts);
  }
};

/// Empty on the ranks that never open it.
template <class T>
struct optional_output : made_output<T> {
  buffer open_for(std::size_t bytes) {
    result_.emplace();
    return made_output<T>::open_for(bytes);
  }
  std::optional<T>& result() {
    if (result_) *result_ = std::move(this->data());
    return result_;
  }

 private:
  std::optional<T> result_;
};

template <class Data>
using vector_output = made_output<std::vector<element_of<Data>>>;
template <class Data>
using gathered_output = made_output<gathered<element_of<Data>>>;

template <class Data>
concept fixed_array_data = range_data<Data> && !view_data<Data> &&
                           requires { std::tuple_size<std::remove_cvref_t<Data>>::value; };

/// A value or a `std::array` reduces to its own type, and any other range to a vector.
template <class Data>
using reduced = std::conditional_t<value_data<Data> || fixed_array_data<Data>,
                                   std::remove_cvref_t<Data>, std::vector<element_of<Data>>>;

template <class Result>
inline constexpr bool is_in_place = std::is_same_v<Result, in_place_t>;

template <class Result>
constexpr auto check_not_in_place() noexcept {
  static_assert(!is_in_place<Result>, "mpixx: this collective cannot work in place");
}

/// `describe(comm, input, out)` opens the output, and gives the core's description.
template <class Form, class In, class Out, class Describe>
auto run_collective(Form form, comm_state& comm, In in, Out out, Describe&& describe) {
  using core = collective_forms<std::invoke_result_t<Describe&, comm_state&, buffer, Out&>>;
  if constexpr (std::is_same_v<Form, blocking_form>) {
    core::run(comm, describe(comm, in.open(), out));
    out.finish({});
    if constexpr (Out::returned) return std::move(out.result());
  } else {
    return launch<void>(std::move(form), comm, std::move(in), std::move(out),
                        [describe = std::forward<Describe>(describe)](
                            comm_state& on, const buffer& input, Out& output) {
                          return std::is_same_v<Form, persistent_form>
                                     ? core::persistent(on, describe(on, input, output))
                                     : core::start(on, describe(on, input, output));
                        });
  }
}

/// Chooses the input and output that `result` asks for. `Made` is the output that is returned.
template <class Made, buffer_shape Shape = buffer_shape::elementwise, class Form, class Data,
          class Result, class Describe>
auto collect(Form form, comm_state& comm, Data&& data, [[maybe_unused]] Result result,
             Describe&& describe) {
  static_assert(result_choice<Result>,
                "mpixx: a result goes mpixx::into(storage) or mpixx::in_place, or is returned");
  if constexpr (is_in_place<Result>) {
    return run_collective(std::move(form), comm, no_buffer{},
                          storage_output<Data, Shape>{std::forward<Data>(data)},
                          std::forward<Describe>(describe));
  } else if constexpr (std::is_same_v<Result, by_value_t>) {
    static_assert(!described_data<Data>, "mpixx: a typed_span's result needs mpixx::into(storage)");
    return run_collective(std::move(form), comm, input_of<Form, Data, Shape>(data), Made{},
                          std::forward<Describe>(describe));
  } else {
    using storage = decltype(result.storage);
    return run_collective(std::move(form), comm, input_of<Form, Data, Shape>(data),
                          storage_output<storage, Shape>{std::forward<storage>(result.storage)},
                          std::forward<Describe>(describe));
  }
}

/// What a rank tells others, so that they can work out counts. Only a sized range knows this
/// before it is gathered.
template <class Data>
std::int64_t element_count(Data& data) {
  if constexpr (multidimensional_data<Data>) {
    std::int64_t count = 1;
    for (const auto& loop : loops_of(data)) count *= loop.count;
    return count;
  } else if constexpr (range_data<Data>) {
    static_assert(
        data_traits<Data&>::repeatable || (std::ranges::sized_range<Data&> && !chunked_data<Data>),
        "mpixx: counts cannot be worked out for a range that can be read only once");
    if constexpr (chunked_data<Data>) {
      std::int64_t count = 0;
      for (auto&& chunk : data) count += element_count(chunk);
      return count;
    } else {
      return static_cast<std::int64_t>(std::ranges::distance(data));
    }
  } else {
    return 1;
  }
}

}  // namespace mpixx::detail
