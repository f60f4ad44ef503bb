// Converts Fortran's arguments to those of the C functions, which check them.
//
// An output is a temporary of the call's expression, and its destructor writes the result back.
#pragma once

#include <mpi.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>
#include <numeric>
#include <string>
#include <tuple>
#include <type_traits>
#include <vector>

#include "capi/convert/handle_values.hpp"
#include "capi/fortran/descriptor.hpp"

extern "C" {
// A program has its own address for each name that it uses.
void mpi_conversion_fn_null_();
void mpi_conversion_fn_null_c_();
void f08_conversion_fn_null() asm("__mpi_f08_callbacks_MOD_mpi_conversion_fn_null");
void f08_conversion_fn_null_c() asm("__mpi_f08_callbacks_MOD_mpi_conversion_fn_null_c");
}

namespace mpixx::capi::fortran {

[[gnu::always_inline]] inline void set_ierror(int* ierror, int code) noexcept {
  if (ierror != nullptr) *ierror = code;
}

/// Whether an argument is a sentinel, which is known by its addresses.
template <std::size_t Count>
[[gnu::always_inline]] inline bool is(const std::array<void*, Count>& sentinel,
                                      const void* given) noexcept {
  return std::apply([given](auto... address) { return ((given == address) || ...); }, sentinel);
}

inline void* choice(void* given) noexcept {
  if (is(abi::bottom(), given)) return MPI_BOTTOM;
  return is(abi::in_place(), given) ? MPI_IN_PLACE : given;
}

inline void* send_buffer(void* given) noexcept {
  return is(abi::buffer_automatic(), given) ? MPI_BUFFER_AUTOMATIC : given;
}

/// Programs mix up the two sentinels, which are one value in C.
inline MPI_Status* status(void* given) noexcept {
  const bool ignored = is(abi::status_ignore(), given) || is(abi::statuses_ignore(), given);
  return ignored ? MPI_STATUS_IGNORE : static_cast<MPI_Status*>(given);
}
inline MPI_Status* f08_status(void* given) noexcept { return static_cast<MPI_Status*>(given); }

inline int* weights(int* given) noexcept {
  if (is(abi::unweighted(), given)) return MPI_UNWEIGHTED;
  return is(abi::weights_empty(), given) ? MPI_WEIGHTS_EMPTY : given;
}

inline int* errcodes(int* given) noexcept {
  return is(abi::errcodes_ignore(), given) ? MPI_ERRCODES_IGNORE : given;
}

inline auto ranges(int* given) noexcept { return reinterpret_cast<int (*)[3]>(given); }

template <class Function>
Function procedure(void* given) noexcept {
  for (const auto null : {mpi_conversion_fn_null_, mpi_conversion_fn_null_c_,
                          f08_conversion_fn_null, f08_conversion_fn_null_c}) {
    if (given == reinterpret_cast<void*>(null)) return nullptr;
  }
  return reinterpret_cast<Function>(given);
}

template <class Handle>
[[gnu::always_inline]] inline Handle in_handle(const int* given) noexcept {
  return from_int<Handle>(*given);
}

// NOLINTBEGIN(google-explicit-constructor): each of these stands for its C argument.

template <class Handle>
class out_handle {
 public:
  explicit out_handle(int* given) noexcept : to_{given} {}
  out_handle(const out_handle&) = delete;
  ~out_handle() {
    if (handle_ != unwritten()) *to_ = to_int(handle_);
  }
  operator Handle*() noexcept { return &handle_; }

 private:
  static Handle unwritten() noexcept { return handle_from<Handle>(UINT32_MAX); }

  int* to_;
  Handle handle_ = unwritten();
};

/// A handle that the call may change. It is written back only if it changed, since another thread
/// may be waiting for the request that this one cancels.
template <class Handle>
class inout_handle {
 public:
  explicit inout_handle(int* given) noexcept
      : to_{given}, before_{in_handle<Handle>(given)}, handle_{before_} {}
  inout_handle(const inout_handle&) = delete;
  ~inout_handle() {
    if (handle_ != before_) *to_ = to_int(handle_);
  }
  operator Handle*() noexcept { return &handle_; }

 private:
  int* to_;
  Handle before_;
  Handle handle_;
};

/// An array of handles that are wider in C.
template <class Handle>
class wide_handles {
 public:
  [[gnu::noinline]] wide_handles(int* given, std::int64_t length)
      : to_{given}, length_{std::max<std::int64_t>(length, 0)} {
    if (length_ > std::ssize(few_)) many_ = std::make_unique_for_overwrite<element[]>(length_);
    element* const wide = *this;
#pragma omp simd
    for (std::int64_t i = 0; i < length_; ++i) wide[i] = in_handle<element>(given + i);
  }
  wide_handles(const wide_handles&) = delete;
  [[gnu::noinline]] ~wide_handles() {
    if constexpr (!std::is_const_v<Handle>) {
      const element* const wide = *this;
#pragma omp simd
      for (std::int64_t i = 0; i < length_; ++i) to_[i] = to_int(wide[i]);
    }
  }

  using element = std::remove_const_t<Handle>;
  operator element*() noexcept { return many_ ? many_.get() : few_.data(); }

 private:
  int* to_;
  std::int64_t length_;
  std::array<element, 64> few_;
  std::unique_ptr<element[]> many_;
};

template <class Handle>
auto handles(int* given, std::int64_t length) {
  if constexpr (std::is_pointer_v<Handle>) {
    return wide_handles<Handle>{given, length};
  } else {
    return given;
  }
}

/// An index into an array of requests, which Fortran counts from one.
class index {
 public:
  explicit index(int* given) noexcept : to_{given} {}
  ~index() { *to_ = index_ == MPI_UNDEFINED ? index_ : index_ + 1; }
  operator int*() noexcept { return &index_; }

 private:
  int* to_;
  int index_ = MPI_UNDEFINED;
};

class indices {
 public:
  indices(int* given, const int* count, int most) noexcept
      : to_{given}, count_{count}, most_{most} {}
  ~indices() {
    for (int i = 0; i < std::min(*count_, most_); ++i) ++to_[i];
  }
  operator int*() const noexcept { return to_; }

 private:
  int* to_;
  const int* count_;
  int most_;
};

/// The length of a string, where C counts the terminator too.
class room {
 public:
  explicit room(int* given) noexcept
      : to_{given}, room_{*given > 0 ? std::min(*given, INT32_MAX - 1) + 1 : *given} {}
  ~room() { *to_ = room_ > 0 ? room_ - 1 : room_; }
  operator int*() noexcept { return &room_; }

 private:
  int* to_;
  int room_;
};

/// The address of a detached buffer. Only mpi_f08 has a place for it.
class detached {
 public:
  explicit detached(void* given) noexcept : to_{static_cast<void**>(given)} {}
  ~detached() {
    if (to_ == nullptr) return;
    *to_ = address_ == MPI_BUFFER_AUTOMATIC ? abi::buffer_automatic().back() : address_;
  }
  operator void*() noexcept { return &address_; }

 private:
  void** to_;
  void* address_ = nullptr;
};

/// An output string. It is padded with blanks if the call writes it, and else stays as it was.
class out_string {
 public:
  /// The call writes at most `capacity` characters and a terminator.
  out_string(char* given, std::size_t length, std::int64_t capacity);
  ~out_string();
  operator char*() const noexcept { return text_.get(); }

 private:
  char* to_;
  std::size_t length_;
  std::unique_ptr<char[]> text_;
};

// NOLINTEND(google-explicit-constructor)

/// Converts a string, without the blanks at its end.
std::string in_label(const char* given, std::size_t length);
/// Converts a string, without the blanks at either end.
std::string in_string(const char* given, std::size_t length);

/// The words of `count` programs to spawn, each a row of an array of strings.
class word_lists {
 public:
  word_lists(const char* given, std::size_t length, int count) noexcept
      : given_{given}, length_{length}, count_{std::max(count, 0)} {}

  /// Gives the first word of each program, which is its command.
  char** commands();
  /// Gives each program's arguments, which end at a blank word.
  char*** argvs();
  char** argv() { return argvs() != nullptr ? starts_[0] : MPI_ARGV_NULL; }

 private:
  char* word(std::int64_t index);

  const char* given_;
  std::size_t length_;
  int count_;
  std::list<std::string> words_;
  std::list<std::vector<char*>> lists_;
  std::vector<char**> starts_;
};

bool is_root(int comm, int root) noexcept;
/// Whether this rank has a block of its own. No rank in the root's group of an intercommunicator
/// has.
inline bool is_member(int root) noexcept { return root >= 0; }
/// The lengths of a collective's arrays; 0 for a communicator that the call will refuse.
int peers(int comm) noexcept;
int in_degree(int comm) noexcept;
int out_degree(int comm) noexcept;
int size_of(int comm) noexcept;
int rank_in(int comm) noexcept;

/// The elements that MPI_Reduce_scatter reduces, or only this rank's share of them.
template <class Count>
std::int64_t scattered(int comm, const Count* counts, bool all) noexcept {
  if (all) return std::accumulate(counts, counts + size_of(comm), std::uint64_t{0});
  return size_of(comm) > 0 ? counts[rank_in(comm)] : 0;
}

}  // namespace mpixx::capi::fortran
