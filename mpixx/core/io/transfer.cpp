// Converts, stages, reads and writes one rank's data.
//
// A write touches only the bytes of its view. A read may also read the gaps (data sieving).
#include "mpixx/core/io/transfer.hpp"

#include <algorithm>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/base/findings.hpp"
#include "mpixx/core/io/atomic_mode.hpp"
#include "mpixx/core/io/pointers.hpp"
#include "mpixx/core/io/storage/run_writer.hpp"

namespace mpixx::detail {
namespace {

/// The most data that is staged at once: it stays in the cache between its two copies.
constexpr std::int64_t stage_size = std::int64_t{1} << 20;
/// Reading this many unwanted bytes costs about as much as one more system call.
constexpr std::int64_t cheap_gap = 4096;
/// Reading this many unwanted bytes costs about as much as one more round trip to a file server.
constexpr std::int64_t cheap_remote_gap = std::int64_t{64} << 10;

}  // namespace

transfer::transfer(file_state& file, direction way, file_place where, const buffer& data)
    : file{file}, way{way}, data_{data}, type_{data.type->share()}, stream_{data} {
  check_direction(file, way);
  if (where.from == positioning::offset || where.from == positioning::individual) {
    check_random_access(file);
  }
  const file_view& view = file.view;
  const auto size = static_cast<std::int64_t>(data.size);
  std::int64_t bytes =
      view.form().is_native() ? size : view.form().prefix_within(data, INT64_MAX).file_bytes;
  if (bytes != size && !converts()) {
    fail(errc::conversion,
         "\"{}\" has no conversion function, but gives {} bytes to data that has {} in memory",
         view.form().name, bytes, size);
  }
  if (bytes % view.unit() != 0 && where.from == positioning::offset && data.type->element) {
    tolerate("the data's {} bytes are not a whole number of etypes of {}", bytes, view.unit());
  } else if (bytes % view.unit() != 0) {
    fail(errc::type, "the data's {} bytes are not a whole number of the view's etypes of {} bytes",
         bytes, view.unit());
  }
  if (view.is_empty() && way == direction::write && bytes != 0) {
    fail(errc::io, "cannot write {} bytes to \"{}\": the view's filetype has no data", bytes,
         file.storage.name());
  }
  if (view.is_empty()) bytes = 0;
  if (where.from != positioning::offset) {
    where.offset = advance(file, where.from, bytes / view.unit());
  }
  positions = view.positions(where.offset, bytes);
}

bool transfer::converts() const noexcept {
  const representation& form = file.view.form();
  return static_cast<bool>(way == direction::write ? form.write : form.read);
}

void transfer::prepare() {
  if (!converts() || positions.empty()) return;
  const representation& form = file.view.form();
  const std::span in_file = converted_.room(positions.size());
  stream_ = buffer::of_bytes(in_file.data(), in_file.size());
  if (way == direction::write) {
    form.write(data_, form.prefix_within(data_, positions.size()), in_file.data());
  }
}

status transfer::finish() {
  if (!converts()) return {.bytes = static_cast<std::size_t>(positions.size())};
  const representation& form = file.view.form();
  const stream_prefix moved = form.prefix_within(data_, positions.size());
  if (way == direction::read && moved.elements != 0) form.read(data_, moved, stream_.first());
  return {.bytes = static_cast<std::size_t>(moved.memory_bytes)};
}

status transfer::perform_independently() {
  prepare();
  move_independently();
  return finish();
}

std::span<std::byte> transfer::host_bytes(byte_range part) {
  const std::size_t skipped = part.first - positions.first;
  const auto size = static_cast<std::size_t>(part.size());
  if (size == 0) return {};
  if (stream_.is_host_run()) return {stream_.first() + skipped, size};
  const std::span bytes = packed_.room(size);
  if (way == direction::write) pack(stream_, skipped, bytes);
  return bytes;
}

void transfer::deliver(byte_range part, std::span<const std::byte> bytes) const {
  if (!stream_.is_host_run() && !bytes.empty())
    unpack(bytes, stream_, part.first - positions.first);
}

void transfer::move_independently() {
  if (positions.empty()) return;
  const byte_range span = file.view.span_of(positions);
  if (!file.atomic) return move_parts(span);
  atomically(file, way, span, [&] { move_parts(span); });
}

void transfer::move_parts(byte_range span) {
  const std::int64_t gap = file.storage.bypasses_cache() ? cheap_remote_gap : cheap_gap;
  const std::int64_t runs = file.view.runs_in(positions);
  const bool sieves = runs > 2 && span.size() / runs < gap && file.view.ascends(positions);
  const std::int64_t step = stream_.is_host_run() ? positions.size() : stage_size;
  for (byte_range part{positions.first, positions.first}; part.end < positions.end;) {
    part = {part.end, part.end + std::min(step, positions.end - part.end)};
    const std::span bytes = host_bytes(part);
    if (way == direction::write) {
      write_part(part, bytes);
      continue;
    }
    const std::size_t got = sieves ? read_with_gaps(part, bytes) : read_runs(part, bytes);
    deliver(part, bytes.first(got));
    if (got != bytes.size()) positions.end = part.first + static_cast<std::int64_t>(got);
  }
}

void transfer::write_part(byte_range part, std::span<const std::byte> bytes) const {
  run_writer writer{file.storage};
  file.view.visit(part, [&](std::int64_t offset, std::size_t length) {
    writer.add(offset, bytes.first(length));
    bytes = bytes.subspan(length);
  });
  writer.finish();
}

std::size_t transfer::read_runs(byte_range part, std::span<std::byte> bytes) const {
  std::size_t done = 0;
  bool ended = false;
  file.view.visit(part, [&](std::int64_t offset, std::size_t length) {
    if (ended) return;
    const std::size_t got = file.storage.read(offset, bytes.subspan(done, length));
    done += got;
    ended = got != length;
  });
  return done;
}

std::size_t transfer::read_with_gaps(byte_range part, std::span<std::byte> bytes) {
  const file_view& view = file.view;
  byte_range rest = part;
  while (!rest.empty()) {
    const std::int64_t start = view.offset_of(rest.first);
    const byte_range wanted = view.before(rest, start + std::min(stage_size, INT64_MAX - start));
    const std::span copy = sieve_.room(view.span_of(wanted).size());
    const auto got = static_cast<std::int64_t>(file.storage.read(start, copy));
    const byte_range found = view.before(wanted, start + got);
    pack(view.over(copy.data(), start), found.first,
         bytes.subspan(found.first - part.first, found.size()));
    rest.first = found.end;
    if (found.end != wanted.end) break;
  }
  return rest.first - part.first;
}

}  // namespace mpixx::detail
