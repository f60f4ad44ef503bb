// The file of the native API.
#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "mpixx/comm/communicator.hpp"

namespace mpixx {

/// Join them with `|`. Exactly one of the first three is needed. All but `truncate` have the
/// values of the standard ABI, as the core's bits do.
enum class open_mode : int {
  read_only = 16,
  read_write = 32,
  write_only = 256,
  append = 1,  ///< The pointers start at the end.
  create = 2,
  delete_on_close = 4,
  exclusive = 8,  ///< With `create`: the file must not exist.
  truncate = 1 << 16,
};

constexpr open_mode operator|(open_mode left, open_mode right) noexcept {
  return static_cast<open_mode>(static_cast<int>(left) | static_cast<int>(right));
}

/// The pointers that an access may use in place of an `at`. A collective access uses the shared
/// one in the order of the ranks.
enum class file_pointer : bool { own, shared };

namespace detail {

struct file_state;

/// Where an access starts.
struct file_position {
  // NOLINTBEGIN(google-explicit-constructor): these are what callers write.
  constexpr file_position(file_pointer which = file_pointer::own) noexcept : pointer{which} {}
  constexpr file_position(at offset) noexcept : index{offset.index} {}
  template <std::integral Wrong>
  constexpr file_position(Wrong /*wrong*/) noexcept {
    static_assert(sizeof(Wrong) == 0, "mpixx: the offset belongs here, as mpixx::at{offset}");
  }
  // NOLINTEND(google-explicit-constructor)

  std::optional<file_pointer> pointer;
  std::int64_t index = 0;
};

struct file_access {
  file_position position;
  bool writes;
  bool collective;
};

[[noreturn]] void refuse_short_read(std::size_t bytes, std::size_t wanted);

/// As a receive's, but a temporary that cannot shrink must be filled.
template <class Data>
struct file_arrival : storage_arrival<Data> {
  using storage_arrival<Data>::storage_arrival;

  buffer open() {
    const buffer room = storage_arrival<Data>::open();
    wanted_ = room.size;
    return room;
  }
  void finish(const status& outcome) {
    if (file_arrival::returned && !resizable_data<Data> && outcome.bytes != wanted_) {
      refuse_short_read(outcome.bytes, wanted_);
    }
    storage_arrival<Data>::finish(outcome);
  }

 private:
  std::size_t wanted_ = 0;
};

}  // namespace detail

/// A copy shares the file. Opening is collective, and so is closing, which the last copy does
/// unless an exception destroys it. An error there ends the job, whereas `close` throws it.
class file {
  using position = detail::file_position;
  using default_token = detail::default_token;

 public:
  /// No file. It refuses every call.
  file() = default;
  file(const communicator& ranks, const std::string& name, open_mode mode, const info& hints = {});
  explicit file(std::shared_ptr<detail::file_state> state) noexcept : state_{std::move(state)} {}

  /// Closes it for every copy.
  void close() const;
  /// Not collective.
  static void remove(const std::string& name);

  /// Gives a status, whose size is short at the end of the file. A temporary comes back as the
  /// result, and a container is then cut to what was read.
  template <class Data>
  auto read(Data&& data, position where = {}) const {
    return read_as(detail::blocking_form{}, std::forward<Data>(data), {where, false, false});
  }
  template <class Data>
  [[nodiscard]] auto start_read(Data&& data, position where = {}) const {
    return read_as(detail::nonblocking_form{}, std::forward<Data>(data), {where, false, false});
  }
  template <class Data, class Token = default_token>
  auto async_read(Data&& data, position where, Token&& token = {}) const {
    return read_as(detail::async_with(std::forward<Token>(token)), std::forward<Data>(data),
                   {where, false, false});
  }

  template <class Data>
  auto read_all(Data&& data, position where = {}) const {
    return read_as(detail::blocking_form{}, std::forward<Data>(data), {where, false, true});
  }
  template <class Data>
  [[nodiscard]] auto start_read_all(Data&& data, position where = {}) const {
    return read_as(detail::nonblocking_form{}, std::forward<Data>(data), {where, false, true});
  }
  template <class Data, class Token = default_token>
  auto async_read_all(Data&& data, position where, Token&& token = {}) const {
    return read_as(detail::async_with(std::forward<Token>(token)), std::forward<Data>(data),
                   {where, false, true});
  }

  template <class Data>
  void write(Data&& data, position where = {}) const {
    write_as(detail::blocking_form{}, std::forward<Data>(data), {where, true, false});
  }
  template <class Data>
  [[nodiscard]] request start_write(Data&& data, position where = {}) const {
    return write_as(detail::nonblocking_form{}, std::forward<Data>(data), {where, true, false});
  }
  template <class Data, class Token = default_token>
  auto async_write(Data&& data, position where, Token&& token = {}) const {
    return write_as(detail::async_with(std::forward<Token>(token)), std::forward<Data>(data),
                    {where, true, false});
  }

  template <class Data>
  void write_all(Data&& data, position where = {}) const {
    write_as(detail::blocking_form{}, std::forward<Data>(data), {where, true, true});
  }
  template <class Data>
  [[nodiscard]] request start_write_all(Data&& data, position where = {}) const {
    return write_as(detail::nonblocking_form{}, std::forward<Data>(data), {where, true, true});
  }
  template <class Data, class Token = default_token>
  auto async_write_all(Data&& data, position where, Token&& token = {}) const {
    return write_as(detail::async_with(std::forward<Token>(token)), std::forward<Data>(data),
                    {where, true, true});
  }

  // These three are collective, and set both pointers to 0. `displacement` is in bytes.

  /// From there on, the file is an array of `T`, without the padding that `T` has in memory.
  template <class T>
  void set_view(std::int64_t displacement = 0) const {
    set_block_view(displacement, datatype::of<T>().size(), {}, {}, {});
  }
  /// It is such an array with the given `extents`, in rows as in C, and this rank sees one block.
  template <class T>
  void set_view(std::int64_t displacement, const std::vector<std::int64_t>& extents,
                const std::vector<std::int64_t>& block_first,
                const std::vector<std::int64_t>& block_extents) const {
    set_block_view(displacement, datatype::of<T>().size(), extents, block_first, block_extents);
  }
  void set_view(std::int64_t displacement, const datatype& element, const datatype& pattern,
                std::string_view representation = "native") const;

  /// Moving the shared pointer is collective.
  void seek(at offset, file_pointer pointer = file_pointer::own) const;
  [[nodiscard]] at tell(file_pointer pointer = file_pointer::own) const;
  /// In bytes.
  [[nodiscard]] std::int64_t size() const;
  [[nodiscard]] info hints() const;

  // Collective.
  void resize(std::int64_t bytes) const;
  void preallocate(std::int64_t bytes) const;
  /// Returns when every rank's writes have reached the storage device.
  void sync() const;
  void set_atomic(bool atomic) const;

  /// Refuses a file that is not open.
  [[nodiscard]] detail::file_state& state() const;
  [[nodiscard]] const std::shared_ptr<detail::file_state>& shared_state() const noexcept {
    return state_;
  }

 private:
  [[nodiscard]] request start(const detail::buffer& data, detail::file_access how) const;
  void set_block_view(std::int64_t displacement, std::int64_t width, datatype::counts extents,
                      datatype::counts block_first, datatype::counts block_extents) const;

  template <class Form, class Data>
  auto read_as(Form form, Data&& data, detail::file_access how) const {
    static_assert(detail::data_traits<Data>::writable, "mpixx: cannot read into const data");
    using arrival = detail::file_arrival<Data>;
    arrival out{std::forward<Data>(data)};
    if constexpr (std::is_same_v<Form, detail::blocking_form>) {
      const detail::buffer room = out.open();
      const detail::observed_call seen{how.collective ? "read_all" : "read", room.size};
      const status outcome = start(room, how).wait();
      out.finish(outcome);
      if constexpr (arrival::returned) {
        return std::move(out.result());
      } else {
        return outcome;
      }
    } else {
      return detail::launch<status>(std::move(form), *this, detail::no_buffer{}, std::move(out),
                                    [how](const file& on, const detail::buffer&, arrival& room) {
                                      return on.start(room.open(), how);
                                    });
    }
  }

  template <class Form, class Data>
  auto write_as(Form form, Data&& data, detail::file_access how) const {
    auto in = detail::input_of<Form, Data>(data);
    if constexpr (std::is_same_v<Form, detail::blocking_form>) {
      const detail::buffer written = in.open();
      const detail::observed_call seen{how.collective ? "write_all" : "write", written.size};
      start(written, how).wait();
    } else {
      return detail::launch<void>(std::move(form), *this, std::move(in), detail::no_buffer{},
                                  [how](const file& on, const detail::buffer& written,
                                        detail::no_buffer&) { return on.start(written, how); });
    }
  }

  std::shared_ptr<detail::file_state> state_;
};

}  // namespace mpixx
