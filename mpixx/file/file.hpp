// The file of the native API.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "mpixx/comm/communicator.hpp"
#include "mpixx/file/detail/access.hpp"
#include "mpixx/file/modes.hpp"

namespace mpixx {

/// A file that the ranks of a communicator have opened together. A copy shares the file. The last
/// copy closes it collectively, unless an exception destroys that copy. An error in that closing
/// ends the job, unless it is a `process_failure`; `close` throws both. Each access starts at an
/// `at` or at a `file_pointer`, by default the rank's own.
class file {
  using position = detail::file_position;
  using default_token = detail::default_token;

 public:
  /// Makes an object that has no file, and refuses every call.
  file() = default;
  /// Collectively opens a file.
  file(const communicator& ranks, const std::string& name, open_mode mode, const info& hints = {});
  explicit file(std::shared_ptr<detail::file_state> state) noexcept : state_{std::move(state)} {}

  /// Collectively closes the file, for every copy.
  void close() const;
  /// Deletes a file. This is not collective.
  static void remove(const std::string& name);

  /// Ends the pending collective accesses of every rank with a `process_failure`, and all later
  /// ones. One rank alone may call this.
  void revoke() const;
  /// Whether this rank has revoked the file, or has heard that another has.
  [[nodiscard]] bool is_revoked() const;

  /// Reads into the data, and gives a status whose size is short at the end of the file. A
  /// temporary comes back as the result instead, and a container is then cut to what was read.
  template <class Data>
  auto read(Data&& data, position where = {}) const {
    return read_as(detail::blocking_form{}, std::forward<Data>(data), {where, false, false});
  }
  /// The nonblocking form of `read`.
  template <class Data>
  [[nodiscard]] auto start_read(Data&& data, position where = {}) const {
    return read_as(detail::nonblocking_form{}, std::forward<Data>(data), {where, false, false});
  }
  /// The asynchronous form of `read`.
  template <class Data, class Token = default_token>
  auto async_read(Data&& data, position where, Token&& token = {}) const {
    return read_as(detail::async_with(std::forward<Token>(token)), std::forward<Data>(data),
                   {where, false, false});
  }

  /// Reads as `read` does, but collectively, so that the ranks' accesses can be merged.
  template <class Data>
  auto read_all(Data&& data, position where = {}) const {
    return read_as(detail::blocking_form{}, std::forward<Data>(data), {where, false, true});
  }
  /// The nonblocking form of `read_all`.
  template <class Data>
  [[nodiscard]] auto start_read_all(Data&& data, position where = {}) const {
    return read_as(detail::nonblocking_form{}, std::forward<Data>(data), {where, false, true});
  }
  /// The asynchronous form of `read_all`.
  template <class Data, class Token = default_token>
  auto async_read_all(Data&& data, position where, Token&& token = {}) const {
    return read_as(detail::async_with(std::forward<Token>(token)), std::forward<Data>(data),
                   {where, false, true});
  }

  /// Writes the data.
  template <class Data>
  void write(Data&& data, position where = {}) const {
    write_as(detail::blocking_form{}, std::forward<Data>(data), {where, true, false});
  }
  /// The nonblocking form of `write`.
  template <class Data>
  [[nodiscard]] request start_write(Data&& data, position where = {}) const {
    return write_as(detail::nonblocking_form{}, std::forward<Data>(data), {where, true, false});
  }
  /// The asynchronous form of `write`.
  template <class Data, class Token = default_token>
  auto async_write(Data&& data, position where, Token&& token = {}) const {
    return write_as(detail::async_with(std::forward<Token>(token)), std::forward<Data>(data),
                    {where, true, false});
  }

  /// Writes the data collectively, so that the ranks' accesses can be merged.
  template <class Data>
  void write_all(Data&& data, position where = {}) const {
    write_as(detail::blocking_form{}, std::forward<Data>(data), {where, true, true});
  }
  /// The nonblocking form of `write_all`.
  template <class Data>
  [[nodiscard]] request start_write_all(Data&& data, position where = {}) const {
    return write_as(detail::nonblocking_form{}, std::forward<Data>(data), {where, true, true});
  }
  /// The asynchronous form of `write_all`.
  template <class Data, class Token = default_token>
  auto async_write_all(Data&& data, position where, Token&& token = {}) const {
    return write_as(detail::async_with(std::forward<Token>(token)), std::forward<Data>(data),
                    {where, true, true});
  }

  // Setting a view is collective, and sets both pointers to 0. `displacement` is in bytes.

  /// Views the file as an array of `T`, without the padding that `T` has in memory.
  template <class T>
  void set_view(std::int64_t displacement = 0) const {
    set_block_view(displacement, datatype::of<T>().size(), {}, {}, {});
  }
  /// Views the file as an array of `T` with the given `extents`, in rows as in C, of which this
  /// rank sees one block.
  template <class T>
  void set_view(std::int64_t displacement,
                const std::vector<detail::when_used<std::int64_t, T>>& extents,
                const std::vector<detail::when_used<std::int64_t, T>>& block_first,
                const std::vector<detail::when_used<std::int64_t, T>>& block_extents) const {
    set_block_view(displacement, datatype::of<T>().size(), extents, block_first, block_extents);
  }
  /// Views the file through an elementary type and a file type, as MPI_File_set_view does.
  void set_view(std::int64_t displacement, const datatype& element, const datatype& pattern,
                std::string_view representation = "native") const;

  /// Moves a file pointer. Moving the shared one is collective.
  void seek(at offset, file_pointer pointer = file_pointer::own) const;
  /// Gives the position of a file pointer.
  [[nodiscard]] at tell(file_pointer pointer = file_pointer::own) const;
  /// The file's size in bytes.
  [[nodiscard]] std::int64_t size() const;
  /// The hints that are in effect.
  [[nodiscard]] info hints() const;

  /// Collectively truncates or extends the file.
  void resize(std::int64_t bytes) const;
  /// Collectively reserves storage for the first `bytes` bytes.
  void preallocate(std::int64_t bytes) const;
  /// Collectively waits until every rank's writes have reached the storage device.
  void sync() const;
  /// Collectively turns atomic mode on or off. In it, accesses that overlap do not interleave.
  void set_atomic(bool atomic) const;

  /// `state` and `shared_state` serve the library. The first refuses a file that is not open.
  [[nodiscard]] detail::file_state& state() const;
  [[nodiscard]] const std::shared_ptr<detail::file_state>& shared_state() const noexcept {
    return state_;
  }

 private:
  [[nodiscard]] status access(const detail::buffer& data, detail::file_access how) const;
  [[nodiscard]] request start(const detail::buffer& data, detail::file_access how) const;
  void set_block_view(std::int64_t displacement, std::int64_t width, datatype::counts extents,
                      datatype::counts block_first, datatype::counts block_extents) const;

  template <class Form, class Data>
  auto read_as(Form form, Data&& data, detail::file_access how) const {
    detail::check_writable<Data>();
    using arrival = detail::file_arrival<Data>;
    arrival out{std::forward<Data>(data)};
    if constexpr (std::is_same_v<Form, detail::blocking_form>) {
      const detail::buffer room = out.open();
      const detail::observed_call seen{how.collective ? "read_all" : "read", room.size};
      const status outcome = access(room, how);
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
      static_cast<void>(access(written, how));
    } else {
      return detail::launch<void>(std::move(form), *this, std::move(in), detail::no_buffer{},
                                  [how](const file& on, const detail::buffer& written,
                                        detail::no_buffer&) { return on.start(written, how); });
    }
  }

  std::shared_ptr<detail::file_state> state_;
};

}  // namespace mpixx
