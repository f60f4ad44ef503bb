// Moves a stream between device and host through two pieces of pinned memory, so that the GPU works
// on one while the host works on the other.
#pragma once

#include <cstddef>
#include <span>

#include "mpixx/core/datatype/device/device_view.hpp"

namespace mpixx::detail {

/// A range of the stream of a buffer whose kind is `device`, and its way through pinned memory.
class device_staging {
 public:
  device_staging(const device_staging&) = delete;
  device_staging& operator=(const device_staging&) = delete;

 protected:
  /// Every piece but the last is a multiple of `granule`.
  device_staging(const buffer& data, std::size_t offset, std::size_t bytes, std::size_t granule);
  ~device_staging();

  /// The pinned memory of the current piece.
  [[nodiscard]] std::span<std::byte> piece() const noexcept;
  [[nodiscard]] device_view view_of_piece() const;
  /// Moves on to the next piece, once work on the current one has started.
  void turn() noexcept;
  void wait();

  device_view data_;
  std::size_t offset_;  ///< Where the current piece starts in the stream.
  std::size_t end_;

 private:
  std::size_t half_size_;
  std::size_t piece_size_;
  lent_memory pinned_;
  bool second_half_ = false;
  bool busy_ = false;
};

class device_reader : device_staging {
 public:
  device_reader(const buffer& from, std::size_t offset, std::size_t bytes);

  /// The next piece, which lasts until the next call. After the last it is empty.
  std::span<const std::byte> next();

 private:
  void read_ahead();

  std::span<const std::byte> coming_;
};

class device_writer : device_staging {
 public:
  /// The operation is as for `device_view::start_update`.
  device_writer(const buffer& to, std::size_t offset, std::size_t bytes,
                predefined_reduction operation = predefined_reduction::replace);

  /// Takes the next bytes. With the last of them, it waits until all are in place.
  void write(std::span<const std::byte> bytes);

 private:
  predefined_reduction operation_;
  std::size_t filled_ = 0;
};

}  // namespace mpixx::detail
