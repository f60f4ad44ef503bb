// Keeps each rank's state in the memory of other hosts, so that it outlasts the rank.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <utility>

#include "mpixx/algorithms/detail/one_group.hpp"

namespace mpixx {
namespace detail {

/// The checkpoint of encoded parts.
class checkpoint_store {
 public:
  explicit checkpoint_store(int copies);
  checkpoint_store(checkpoint_store&& other) noexcept;
  checkpoint_store& operator=(checkpoint_store&& other) noexcept;
  ~checkpoint_store();

  void save(const communicator& comm, const std::function<void(writer&)>& part);
  /// Hands this rank's parts to `take`, and says whether there is a checkpoint.
  bool restore(const communicator& comm, const std::function<void(int rank, reader&)>& take);

 private:
  struct contents;
  contents& held();

  std::unique_ptr<contents> contents_;
};

}  // namespace detail

/// A value of each rank, of any type that can be sent, of which other ranks keep copies. The copies
/// lie on as many other hosts as there are, and on other ranks if the communicator has one host.
template <class T>
class checkpoint {
 public:
  /// `copies` counts those beside a rank's own, so that many ranks, or hosts, may fail between one
  /// `save` and the next. All ranks give the same number. This call does not communicate.
  explicit checkpoint(int copies = 1) : store_{copies} {}

  /// Collectively replaces the checkpoint. No rank gives up the previous one before every rank has
  /// the new one whole.
  void save(const communicator& comm, const T& part) {
    store_.save(detail::one_group(comm, "checkpoint::save"), [&](writer& out) { out(part); });
  }

  /// Collectively hands out the newest checkpoint of which the ranks of `comm` hold every part. The
  /// keys are the ranks that saved the parts, as they were numbered then. Each rank gets its own,
  /// and each part of a lost rank goes to one rank: a newcomer, or else one that has a copy.
  ///
  /// It gives nothing if no `save` has succeeded yet. If all copies of a part are lost, every rank
  /// throws an `error` that is no `process_failure`.
  [[nodiscard]] std::optional<std::map<int, T>> restore(const communicator& comm) {
    std::map<int, T> parts;
    const auto take = [&](int rank, reader& in) { parts.emplace(rank, in.template get<T>()); };
    if (!store_.restore(detail::one_group(comm, "checkpoint::restore"), take)) return std::nullopt;
    return parts;
  }

 private:
  detail::checkpoint_store store_;
};

}  // namespace mpixx
