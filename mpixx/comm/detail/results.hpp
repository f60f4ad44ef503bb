// Runs a native collective in any form, and puts its result where the caller wants it.
#pragma once

#include <limits>
#include <optional>
#include <vector>

#include "mpixx/comm/detail/collectives.hpp"
#include "mpixx/comm/detail/forms.hpp"
#include "mpixx/comm/detail/shares.hpp"
#include "mpixx/type/detail/same_elements.hpp"

namespace mpixx::detail {

/// The core's three calls, compiled into the library for each description: making their variant
/// would cost every program a tenth of its compile time.
template <class What>
struct collective_forms {
  static void run(comm_state& comm, What&& what);
  static request start(comm_state& comm, What&& what);
  static request persistent(comm_state& comm, What&& what);
};

// `open_for` tells an output how large the result is. Only a `made_output` resizes itself.

template <class Storage, buffer_shape Shape>
struct storage_output : write_buffer<Storage, Shape> {
  using write_buffer<Storage, Shape>::write_buffer;

  buffer open_for(std::size_t /*bytes*/) { return this->open(); }
  blocks open_for(const counts& shares, std::size_t parts) {
    return counted_blocks(this->open(), shares, parts);
  }
  void finish(const status& /*outcome*/) { this->store(std::numeric_limits<std::size_t>::max()); }
  auto& result() noexcept { return this->data(); }

  /// Set by a collective that needs nothing that its caller keeps.
  bool is_self_contained = false;
};

template <class T>
struct made_output : storage_output<T, buffer_shape::packed> {
  using checked = decltype(check_default_constructor<T>());

  made_output() : storage_output<T, buffer_shape::packed>{T{}} {}

  buffer open_for([[maybe_unused]] std::size_t bytes) {
    if constexpr (resizable_data<T>) this->data().resize(this->length_for(bytes));
    return this->open();
  }
  blocks open_for(const counts& shares, std::size_t parts) {
    const std::size_t size = elements_needed(shares, parts);
    this->data() = T{shares};
    this->data().resize(size);
    return counted_blocks(this->open(), shares, parts);
  }
};

/// The result of a collective with a root. It is empty on the ranks that never open it.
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
concept fixed_array_data =
    fixed_array<Data> && requires { std::tuple_size<std::remove_cvref_t<Data>>::value; };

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

/// Whether a collective calls a function of the program's, which may refer to its locals.
template <class What>
bool calls_the_program([[maybe_unused]] const What& what) noexcept {
  if constexpr (requires { what.operation; }) {
    return what.operation.user_function() != nullptr;
  } else {
    return false;
  }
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
                          auto what = describe(on, input, output);
                          if constexpr (In::owns && Out::owns && Out::returned) {
                            output.is_self_contained = !calls_the_program(what);
                          }
                          return std::is_same_v<Form, persistent_form>
                                     ? core::persistent(on, std::move(what))
                                     : core::start(on, std::move(what));
                        });
  }
}

/// Chooses the input and output that `result` asks for. `Made` is the output that is returned.
template <class Made, buffer_shape Shape = buffer_shape::elementwise, class Form, class Data,
          class Result, class Describe>
auto collect(Form form, comm_state& comm, Data&& data, [[maybe_unused]] Result result,
             Describe&& describe) {
  check_encodable<std::remove_cvref_t<Data>, element_of<Data>>();
  if constexpr (!result_choice<Result>) {
    misuse::bare_storage<Result>();
  } else if constexpr (is_in_place<Result>) {
    return run_collective(std::move(form), comm, no_buffer{},
                          storage_output<Data, Shape>{std::forward<Data>(data)},
                          std::forward<Describe>(describe));
  } else if constexpr (std::is_same_v<Result, by_value_t>) {
    static_assert(!described_data<Data>, "mpixx: a typed_span's result needs mpixx::into(storage)");
    return run_collective(std::move(form), comm, input_of<Form, Data, Shape>(data), Made{},
                          std::forward<Describe>(describe));
  } else {
    using storage = decltype(result.storage);
    check_same_elements<element_of<Data>, element_of<storage>>();
    if constexpr (Shape == buffer_shape::packed && !described_data<Data> &&
                  !described_data<storage> &&
                  !std::is_same_v<element_of<Data>, element_of<storage>>) {
      misuse::other_elements<element_of<Data>, element_of<storage>>();
    }
    return run_collective(std::move(form), comm, input_of<Form, Data, Shape>(data),
                          storage_output<storage, Shape>{std::forward<storage>(result.storage)},
                          std::forward<Describe>(describe));
  }
}

}  // namespace mpixx::detail
