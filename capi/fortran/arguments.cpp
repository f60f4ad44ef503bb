// Blank-padded strings, the lengths of arrays, and the sentinels as C code sees them.
#include "capi/fortran/arguments.hpp"

#include <string_view>

#include "mpixx/core/comm/topology.hpp"
#include "mpixx/core/handle/tables.hpp"

namespace mpixx::capi::fortran {
namespace {

/// This byte marks a string that the call has not written, since no text in UTF-8 has it.
constexpr std::string_view unwritten = "\xff";

const detail::comm_state* find_comm(int comm) noexcept {
  const auto* const found = detail::handles.communicators.find(bits_of_fortran<MPI_Comm>(comm));
  return found != nullptr ? found->get() : nullptr;
}

const detail::topology* find_topology(int comm) noexcept {
  return find_comm(comm) != nullptr ? find_comm(comm)->topology.get() : nullptr;
}

[[gnu::constructor]] void show_sentinels_to_c() {
  MPI_F_STATUS_IGNORE = static_cast<MPI_Fint*>(abi::status_ignore().front());
  MPI_F_STATUSES_IGNORE = static_cast<MPI_Fint*>(abi::statuses_ignore().front());
  MPI_F08_STATUS_IGNORE = static_cast<MPI_F08_status*>(abi::status_ignore().back());
  MPI_F08_STATUSES_IGNORE = static_cast<MPI_F08_status*>(abi::statuses_ignore().back());
}

}  // namespace

out_string::out_string(char* given, std::size_t length, std::int64_t capacity)
    : to_{given},
      length_{length},
      text_{std::make_unique_for_overwrite<char[]>(std::max<std::int64_t>(capacity, 1) + 1)} {
  text_[unwritten.copy(text_.get(), 1)] = '\0';
}

out_string::~out_string() {
  const std::string_view written = text_.get();
  if (written != unwritten) std::fill(to_ + written.copy(to_, length_), to_ + length_, ' ');
}

std::string in_label(const char* given, std::size_t length) {
  const std::string_view text{given, length};
  return std::string{text.substr(0, text.find_last_not_of(' ') + 1)};
}

std::string in_string(const char* given, std::size_t length) {
  std::string text = in_label(given, length);
  return text.erase(0, text.find_first_not_of(' '));
}

char* word_lists::word(std::int64_t index) {
  return words_.emplace_back(in_string(given_ + index * length_, length_)).data();
}

char** word_lists::commands() {
  std::vector<char*>& list = lists_.emplace_back();
  for (int each = 0; each < count_; ++each) list.push_back(word(each));
  return list.data();
}

char*** word_lists::argvs() {
  if (is(abi::argv_null(), given_) || count_ == 0) return MPI_ARGVS_NULL;
  for (int row = std::ssize(starts_); row < count_; ++row) {
    std::vector<char*>& list = lists_.emplace_back();
    do {
      list.push_back(word(row + count_ * std::ssize(list)));
    } while (*list.back() != '\0');
    list.back() = nullptr;
    starts_.push_back(list.data());
  }
  return starts_.data();
}

bool is_root(int comm, int root) noexcept {
  const detail::comm_state* const found = find_comm(comm);
  return found != nullptr && root == (found->is_inter() ? MPI_ROOT : found->rank);
}

int size_of(int comm) noexcept { return find_comm(comm) != nullptr ? find_comm(comm)->size() : 0; }

int rank_in(int comm) noexcept { return find_comm(comm) != nullptr ? find_comm(comm)->rank : 0; }

int peers(int comm) noexcept {
  return find_comm(comm) != nullptr ? find_comm(comm)->remote.size() : 0;
}

int in_degree(int comm) noexcept {
  return find_topology(comm) != nullptr ? std::ssize(find_topology(comm)->sources) : 0;
}

int out_degree(int comm) noexcept {
  return find_topology(comm) != nullptr ? std::ssize(find_topology(comm)->destinations) : 0;
}

}  // namespace mpixx::capi::fortran
