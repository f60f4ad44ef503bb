// Copies evenly spaced runs, with an inner loop for each width.
#include "mpixx/core/datatype/copy/copy_rows.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "mpixx/core/base/system/spin.hpp"
#include "mpixx/core/datatype/copy/instruction_set.hpp"
#include "mpixx/type/detail/buffer.hpp"

namespace mpixx::detail {
namespace {

/// From this width on, the call to memcpy costs less than its wider moves save.
constexpr std::int64_t least_library_width = 512;

struct strided_copy {
  std::byte* to;
  std::int64_t to_stride;
  const std::byte* from;
  std::int64_t from_stride;
  std::int64_t width;
  std::int64_t count;
};

template <std::size_t Width>
void move(std::byte* to, const std::byte* from) {
  if constexpr (Width <= 16) {
    std::memcpy(to, from, Width);
  } else if constexpr (Width == 32) {
    // GCC splits a memcpy of this size even where one register would hold it.
    using wide [[gnu::vector_size(32), gnu::aligned(1), gnu::may_alias]] = char;
    *reinterpret_cast<wide*>(to) = *reinterpret_cast<const wide*>(from);
  } else {
    move<Width / 2>(to, from);
    move<Width / 2>(to + Width / 2, from + Width / 2);
  }
}

template <class Row>
void each_row(strided_copy job, Row row) {
  const auto next = [&] {
    row(job.to, job.from);
    job.to = displaced(job.to, job.to_stride);
    job.from = displaced(job.from, job.from_stride);
  };
  const auto in_fours = [&](std::int64_t left_over, auto prefetch) {
    for (; job.count >= left_over + 4; job.count -= 4) {
      prefetch();
      next();
      next();
      next();
      next();
    }
  };
  // Stores leave a core in order, so one that misses the cache holds up all behind it. Rows that
  // are further apart are limited by the writing back of lines, and gain nothing.
  if (job.to_stride > 0 && job.to_stride <= 16) {
    constexpr std::int64_t ahead = 128;
    in_fours(ahead, [&] {
      prefetch_for_write(displaced(job.to, ahead * job.to_stride));
      __builtin_prefetch(displaced(job.from, ahead * std::min<std::int64_t>(job.from_stride, 16)));
    });
  } else if (job.to_stride > 0 && job.to_stride <= 256) {
    constexpr std::int64_t ahead = 8;
    in_fours(ahead, [&] {
      for (std::int64_t each = ahead; each < ahead + 4; ++each) {
        prefetch_for_write(displaced(job.to, each * job.to_stride));
      }
    });
  }
  in_fours(0, [] {});
  for (; job.count != 0; --job.count) next();
}

/// Copies rows of `Width` to twice `Width` bytes, with a move at each end. The moves may overlap.
template <std::int64_t Width>
void short_rows(strided_copy job) {
  const auto with_end = [&]<std::int64_t End>() {
    each_row(job, [last = job.width - End](std::byte* to, const std::byte* from) {
      move<Width>(to, from);
      move<End>(to + last, from + last);
    });
  };
  if (job.width == Width) {
    each_row(job, [](std::byte* to, const std::byte* from) { move<Width>(to, from); });
  } else if (job.width <= Width + Width / 2) {
    with_end.template operator()<(Width + 1) / 2>();
  } else {
    with_end.template operator()<Width>();
  }
}

void long_rows(strided_copy job) {
  each_row(job, [last = job.width - 64](std::byte* to, const std::byte* from) {
    for (std::int64_t done = 0; done < last; done += 64) move<64>(to + done, from + done);
    move<64>(to + last, from + last);
  });
}

void library_rows(strided_copy job) {
  each_row(job, [&](std::byte* to, const std::byte* from) { std::memcpy(to, from, job.width); });
}

[[gnu::flatten]] void copy_by_width(std::byte* to, std::int64_t to_stride, const std::byte* from,
                                    std::int64_t from_stride, std::int64_t width,
                                    std::int64_t count) noexcept {
  const strided_copy job{to, to_stride, from, from_stride, width, count};
  switch (std::bit_width(static_cast<std::uint64_t>(width))) {
    case 1:
      return short_rows<1>(job);
    case 2:
      return short_rows<2>(job);
    case 3:
      return short_rows<4>(job);
    case 4:
      return short_rows<8>(job);
    case 5:
      return short_rows<16>(job);
    case 6:
      return short_rows<32>(job);
    case 7:
      return short_rows<64>(job);
    default:
      return width < least_library_width ? long_rows(job) : library_rows(job);
  }
}

}  // namespace

void copy_rows(std::byte* to, std::int64_t to_stride, const std::byte* from,
               std::int64_t from_stride, std::int64_t width, std::int64_t count) noexcept {
  best_version<copy_by_width>()(to, to_stride, from, from_stride, width, count);
}

}  // namespace mpixx::detail
