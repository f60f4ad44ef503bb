// Takes turns on the two halves of pinned memory.
#include "mpixx/core/datatype/device/device_staging.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

namespace mpixx::detail {
namespace {

/// At PCIe's speeds this takes a few times as long as starting a copy does.
constexpr std::size_t largest_piece = std::size_t{512} << 10;

}  // namespace

device_staging::device_staging(const buffer& data, std::size_t offset, std::size_t bytes,
                               std::size_t granule)
    : data_{context_of(data), data},
      offset_{offset},
      end_{offset + bytes},
      half_size_{std::bit_ceil(std::min(bytes, largest_piece))},
      piece_size_{half_size_ - half_size_ % granule},
      pinned_{data_.context().borrow(device_context::place::pinned, 2 * half_size_)} {}

device_staging::~device_staging() {
  if (busy_) data_.context().wait_quietly();
}

std::span<std::byte> device_staging::piece() const noexcept {
  return {pinned_.get() + (second_half_ ? half_size_ : 0), std::min(piece_size_, end_ - offset_)};
}

device_view device_staging::view_of_piece() const {
  return {data_.context(), buffer::of_bytes(piece().data(), piece().size())};
}

void device_staging::turn() noexcept {
  offset_ += piece().size();
  second_half_ = !second_half_;
  busy_ = true;
}

void device_staging::wait() {
  if (busy_) data_.context().wait();
  busy_ = false;
}

device_reader::device_reader(const buffer& from, std::size_t offset, std::size_t bytes)
    : device_staging{from, offset, bytes, 1} {
  read_ahead();
}

void device_reader::read_ahead() {
  coming_ = piece();
  if (coming_.empty()) return;
  view_of_piece().start_update(0, data_, offset_, coming_.size());
  turn();
}

std::span<const std::byte> device_reader::next() {
  wait();
  const std::span<const std::byte> ready = coming_;
  read_ahead();
  return ready;
}

device_writer::device_writer(const buffer& to, std::size_t offset, std::size_t bytes,
                             predefined_reduction operation)
    : device_staging{to, offset, bytes,
                     static_cast<std::size_t>(
                         operation == predefined_reduction::replace ? 1 : to.type->element_size)},
      operation_{operation} {}

void device_writer::write(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const std::span<std::byte> room = piece().subspan(filled_);
    const std::size_t taken = std::min(room.size(), bytes.size());
    std::memcpy(room.data(), bytes.data(), taken);
    bytes = bytes.subspan(taken);
    filled_ += taken;
    if (taken != room.size()) return;
    wait();  // For the other half, which is filled next.
    data_.start_update(offset_, view_of_piece(), 0, std::exchange(filled_, 0), operation_);
    turn();
  }
  if (offset_ == end_) wait();
}

}  // namespace mpixx::detail
