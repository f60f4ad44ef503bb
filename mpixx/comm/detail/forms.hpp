// The four forms of a native call: blocking, nonblocking, persistent and asynchronous.
//
// Each family of calls is written once, over a form. It has an input and an output, each of which
// is a `bound_buffer` or has the same members. An output also has `finish(status)`.
#pragma once

#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

#include "mpixx/comm/arguments.hpp"
#include "mpixx/comm/detail/holding.hpp"
#include "mpixx/comm/detail/point_to_point.hpp"
#include "mpixx/comm/pending.hpp"
#include "mpixx/detail/observed_call.hpp"
#include "mpixx/type/detail/bound_buffer.hpp"
#include "mpixx/type/detail/copy.hpp"

namespace mpixx::detail {

struct blocking_form {};
struct nonblocking_form {};
struct persistent_form {};
template <class Token>
struct async_form {
  Token&& token;
};

/// Stands for `asio::deferred`.
struct default_token {};

template <class T>
inline constexpr bool is_into = false;
template <class Storage>
inline constexpr bool is_into<into<Storage>> = true;

template <class T>
concept result_choice = is_into<T> || std::same_as<T, in_place_t> || std::same_as<T, by_value_t>;

/// Keeps a token apart from the optional arguments before it. Asio decides what a token really is.
template <class Token, class Plain = std::remove_cvref_t<Token>>
concept completion_token =
    !mistaken_label<Plain> && !result_choice<Plain> && !std::same_as<Plain, counts>;

/// GCC 12 destroys the members of an aggregate twice if a `co_await` expression makes it. No
/// function can tell that from an aggregate that is moved in. A plain callback is never awaited.
template <class Data, class Token>
constexpr void refuse_temporary_aggregate() noexcept {
#if __GNUC__ < 13 && !defined __clang__
  static_assert(
      !std::is_aggregate_v<Data> || std::is_trivially_destructible_v<Data> ||
          requires { &Token::operator(); } || std::is_pointer_v<Token>,
      "mpixx: GCC 12 destroys a temporary aggregate twice inside co_await. Give it a name and pass "
      "that, with no std::move or mpixx::owned; to receive one, call async_receive<T>");
#endif
}

/// `Data` are the call's buffers, as forwarding references deduce them.
template <class... Data, class Token>
async_form<Token> async_with(Token&& token) noexcept {
  (refuse_temporary_aggregate<Data, std::decay_t<Token>>(), ...);
  return {std::forward<Token>(token)};
}

/// The bridge to Asio, which <mpixx/async.hpp> defines.
template <class Token>
struct asio_layer;

/// Stands for the input or the output of a call that has none.
struct no_buffer {
  static constexpr bool dispensable = true;
  static constexpr bool returned = false;
  static constexpr bool owns = true;
  static buffer open() noexcept { return {}; }
  static void expect_reruns() noexcept {}
  static void reload() noexcept {}
  static void finish(const status& /*outcome*/) noexcept {}
};

/// The type of a value's copy. A C array is copied as a `std::array`.
template <class Data, class Plain = std::remove_cvref_t<Data>>
using copy_type =
    std::conditional_t<std::is_array_v<Plain>,
                       std::array<std::remove_extent_t<Plain>, std::extent_v<Plain>>, Plain>;

/// A small value that an operation copies, since it is often a local that would not outlive it. A
/// persistent operation must see what the value becomes later.
template <class Data, class Form>
concept copied_input = !is_one_of<Form, blocking_form, persistent_form> &&
                       std::is_reference_v<Data> && transmittable<std::remove_reference_t<Data>> &&
                       sizeof(Data) <= 1024 && std::is_move_constructible_v<copy_type<Data>> &&
                       (std::is_default_constructible_v<copy_type<Data>> ||
                        std::is_copy_constructible_v<std::remove_cvref_t<Data>>);

/// Copies a value, which may lie in device memory.
template <class Data>
copy_type<Data> copy_of(Data& data) {
  if constexpr (std::is_default_constructible_v<copy_type<Data>>) {
    copy_type<Data> made{};
    const buffer original = buffer_of(data);
    if (original.is_host_run()) {
      unpack({original.first(), original.size}, buffer_of(made), 0);
    } else {
      copy(original, buffer_of(made), original.size);
    }
    return made;
  } else {
    return data;
  }
}

/// Binds a call's input. A blocking call borrows it, even a temporary.
template <class Form, class Data, buffer_shape Shape = buffer_shape::any>
auto input_of(std::remove_reference_t<Data>& data) {
  if constexpr (std::is_same_v<Form, blocking_form>) {
    return read_buffer<Data&, Shape>{data};
  } else if constexpr (copied_input<Data, Form>) {
    return read_buffer<copy_type<Data>, Shape>{copy_of(data)};
  } else {
    static_assert(
        !std::is_same_v<Form, persistent_form> || direct_data<Data> || requires {
          requires data_traits<Data>::repeatable;
        }, "mpixx: a persistent operation cannot take a range that can be read only once");
    static_assert(!std::is_const_v<Data> || !owning_data<Data>,
                  "mpixx: a pending operation cannot borrow a temporary, or take over a const one");
    return read_buffer<Data, Shape>{std::forward<Data>(data)};
  }
}

template <class Out>
using result_of = std::remove_reference_t<decltype(std::declval<Out&>().result())>;

template <bool Persistent, class In, class Out>
class call_buffers final : public held_buffers {
 public:
  call_buffers(In&& input, Out&& output) : in{std::move(input)}, out{std::move(output)} {}

  In in;
  Out out;
  std::shared_ptr<void> result;

 private:
  void reload() override {
    if constexpr (Persistent) {
      in.reload();
      out.reload();
    }
  }
  void finish(const status& outcome) override {
    out.finish(outcome);
    if constexpr (Out::returned) {
      *static_cast<result_of<Out>*>(result.get()) = std::move(out.result());
    }
  }
};

/// `start(on, input, out)` opens the output and gives the core's request. The result is a
/// `request`, or a `pending` if the output is returned.
template <bool Persistent, class Target, class In, class Out, class Start>
auto launch_on(Target& on, In in, Out out, Start&& start) {
  if constexpr (Persistent) {
    in.expect_reruns();
    out.expect_reruns();
  }
  if constexpr (In::dispensable && Out::dispensable) {
    return start(on, in.open(), out);
  } else {
    auto holder =
        std::make_unique<call_buffers<Persistent, In, Out>>(std::move(in), std::move(out));
    if constexpr (Out::returned) {
      auto result = std::make_shared<result_of<Out>>();
      holder->result = result;
      request inner = start(on, holder->in.open(), holder->out);
      bool self_contained = false;
      if constexpr (requires { holder->out.is_self_contained; }) {
        self_contained = holder->out.is_self_contained;
      }
      return pending{hold(std::move(holder), std::move(inner), self_contained), std::move(result)};
    } else {
      request inner = start(on, holder->in.open(), holder->out);
      return hold(std::move(holder), std::move(inner));
    }
  }
}

/// `Report` is what an asynchronous call hands to its handler if it has no result: `status` or
/// `void`.
template <class Report, class Form, class Target, class In, class Out, class Start>
auto launch(Form /*form*/, Target& on, In in, Out out, Start&& start) {
  static_assert(!Out::returned || !std::is_same_v<Form, persistent_form>,
                "mpixx: a persistent operation writes to storage that the caller keeps");
  return launch_on<std::is_same_v<Form, persistent_form>>(on, std::move(in), std::move(out),
                                                          std::forward<Start>(start));
}

/// Keeps the target of an asynchronous call alive, if it is a value. queries.hpp has the overload
/// for a communicator's state.
template <class Target>
auto keeper_of(Target& on) {
  return std::optional<std::remove_const_t<Target>>{std::move(on)};
}

/// A token may start the operation much later, so until then its arguments are kept by value.
template <class Report, class Token, class Target, class In, class Out, class Start>
auto launch(async_form<Token> form, Target& on, In in, Out out, Start&& start) {
  static_assert(
      requires { sizeof(asio_layer<Token>); },
      "mpixx: an async_ call needs #include <mpixx/async.hpp>");
  return asio_layer<Token>::template initiate<Report>(
      std::forward<Token>(form.token),
      [kept = keeper_of(on), in = std::move(in), out = std::move(out),
       start = std::forward<Start>(start)]() mutable {
        return launch_on<false>(*kept, std::move(in), std::move(out), std::move(start));
      });
}

/// Launches an asynchronous call that has no buffers. `start(on)` gives a request or a `pending`.
template <class Report, class Token, class Target, class Start>
auto launch_async(Token&& token, Target& on, Start start) {
  return launch<Report>(
      async_with(std::forward<Token>(token)), on, no_buffer{}, no_buffer{},
      [start = std::move(start)](auto& kept, const buffer&, no_buffer&) { return start(kept); });
}

/// Each family of calls is a base of the communicator, and finds its state with this.
template <class Communicator, class Family>
comm_state& state_behind(const Family* family) {
  return static_cast<const Communicator*>(family)->state();
}

}  // namespace mpixx::detail
