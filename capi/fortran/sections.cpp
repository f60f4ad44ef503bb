// Makes the datatypes of array sections, and stages those that have none.
#include "capi/fortran/sections.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <list>
#include <ranges>
#include <vector>

#include "capi/convert/handle_values.hpp"
#include "mpixx/comm/detail/holding.hpp"
#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/base/system/call_site.hpp"
#include "mpixx/core/boot/complaints.hpp"
#include "mpixx/core/comm/runtime.hpp"
#include "mpixx/core/datatype/arithmetic.hpp"
#include "mpixx/core/datatype/signature.hpp"
#include "mpixx/core/datatype/type_object.hpp"
#include "mpixx/core/debug/pending_requests.hpp"
#include "mpixx/core/handle/tables.hpp"
#include "mpixx/type/detail/copy.hpp"

namespace mpixx::capi::fortran {
namespace {

using namespace detail;  // NOLINT(google-build-using-namespace)

constexpr std::string_view remedy_for_temporary =
    "  a section such as particles%x is a buffer only for a blocking call "
    "(MPI_SUBARRAYS_SUPPORTED is false)\n"
    "  pass particles(1)%x, with a datatype that is resized to one particle\n"
    "  if the buffer is a function's pointer result, assign that to a pointer first";

/// The version of a descriptor that came from flang. Its strides count bytes.
constexpr int translated = -1;

void warn(const std::string& words) {
  const runtime* const started = runtime::current();
  complain(started != nullptr ? &started->processes() : nullptr,
           words + call_site::of_this_thread().as_last_line());
}

/// A section as loops around a run of bytes. A position is an offset into its contiguous image.
class shape {
 public:
  explicit shape(const descriptor& array) : run_{array.element_size}, size_{run_} {
    for (int i = 0; i < array.rank; ++i) {
      const std::int64_t extent = array.dimensions[i].extent();
      if (extent == 1) continue;
      if (loops_.empty() && array.step(i) == run_) {
        run_ *= extent;
      } else if (loops_.empty() || array.step(i) != loops_.back().step * (size_ / slab())) {
        loops_.push_back({.bytes = size_, .step = array.step(i)});
      }
      size_ *= extent;
    }
  }

  [[nodiscard]] std::int64_t size() const noexcept { return size_; }
  /// The bytes in one turn of the outermost loop.
  [[nodiscard]] std::int64_t slab() const noexcept { return loops_.back().bytes; }

  /// Gives the offset in the section of a position in its image. Past the end, the outermost loop
  /// goes on.
  [[nodiscard]] std::int64_t offset_of(std::int64_t position) const noexcept {
    std::int64_t offset = 0;
    for (const loop& each : std::views::reverse(loops_)) {
      offset += position / each.bytes * each.step;
      position %= each.bytes;
    }
    return offset + position;
  }

  /// Finds in the section what `count` elements of `type` find in its image.
  [[nodiscard]] datatype locate(std::int64_t count, const datatype& type) const {
    const type_state& state = type.state();
    const bool within_extent = state.extent > 0 && state.true_lower_bound >= 0 &&
                               state.true_lower_bound + state.true_extent <= state.extent;
    if (within_extent && run_ % state.extent == 0) return first(count, type);
    if (state.dense && state.true_lower_bound == 0 && state.element &&
        state_of(*state.element).dense && run_ % state.element_size == 0) {
      return first(count * state.size / state.element_size, *state.element);
    }
    // An accumulate needs the element type, even where a gap parts the two members of a pair.
    const datatype found = listed(count, state);
    found.state().element = state.element;
    found.state().element_size = state.element_size;
    return found;
  }

 private:
  struct loop {
    std::int64_t bytes;
    std::int64_t step;
  };

  /// The first `count` items, of which a run holds a whole number.
  [[nodiscard]] datatype first(std::int64_t count, const datatype& item) const {
    std::vector<std::int64_t> offsets;
    std::vector<datatype> pieces;
    datatype turn = datatype::contiguous(run_ / item.extent(), item, count_form::large);
    const std::int64_t bytes = count * item.extent();
    const auto add = [&](std::int64_t position, const datatype& piece) {
      offsets.insert(offsets.begin(), offset_of(position));
      pieces.insert(pieces.begin(), piece);
    };
    add(bytes - bytes % run_, datatype::contiguous(bytes % run_ / item.extent(), item));
    for (auto each = loops_.begin(); each != loops_.end(); ++each) {
      const bool outermost = each + 1 == loops_.end();
      const std::int64_t left = outermost ? bytes : bytes % each[1].bytes;
      add(bytes - left, datatype::hvector(left / each->bytes, 1, each->step, turn));
      if (!outermost) turn = datatype::hvector(each[1].bytes / each->bytes, 1, each->step, turn);
    }
    return datatype::structure(std::vector<std::int64_t>(pieces.size(), 1), offsets, pieces);
  }

  /// Each run of the type, cut at the section's gaps and where its basic type changes. Only a basic
  /// element that a gap cuts becomes bytes.
  [[nodiscard]] datatype listed(std::int64_t count, const type_state& type) const {
    std::vector<std::int64_t> lengths;
    std::vector<std::int64_t> offsets;
    std::vector<datatype> types;
    std::size_t done = 0;
    visit_signature(type, count, [&](predefined basic, std::int64_t elements) {
      const std::int64_t size = state_of(basic).size;
      visit_runs(type, done, elements * size, [&](std::int64_t position, std::size_t length) {
        for (const std::int64_t end = position + length; position < end;) {
          const std::int64_t bytes = std::min(end - position, run_ - position % run_);
          const bool whole = bytes % size == 0 && (end - position) % size == 0;
          offsets.push_back(offset_of(position));
          lengths.push_back(whole ? bytes / size : bytes);
          types.emplace_back(whole ? basic : predefined::byte);
          position += bytes;
        }
      });
      done += elements * size;
    });
    return datatype::structure(lengths, offsets, types);
  }

  std::int64_t run_;
  std::int64_t size_;
  std::vector<loop> loops_;  ///< Innermost first. A section with gaps has at least one.
};

/// Finds a datatype, or gives null unless it and the count describe some data.
const datatype* usable(std::int64_t count, int type) noexcept {
  const datatype* const found = handles.datatypes.find(bits_of_fortran<MPI_Datatype>(type));
  return count > 0 && found != nullptr && found->committed() && found->size() > 0 ? found : nullptr;
}

void check_fit(section given, std::int64_t count, const datatype& type) {
  const auto [lower, upper] = footprint_of(count, type.state());
  if (const std::int64_t size = shape{given.array}.size(); lower < 0 || upper > size) {
    fail(errc::count,
         "{} is an array section of {} bytes, but its count and datatype describe bytes {} to {}",
         given.name, size, lower, upper);
  }
}

/// A section and its contiguous image. Only the described bytes are copied, since the program, or
/// another operation, may be using the others.
class staging {
 public:
  staging(section given, std::int64_t count, const datatype& described)
      : written_{given.written},
        count_{count},
        described_{described},
        image_(footprint_of(count, described.state()).upper) {
    const shape layout{given.array};
    type_ = layout.locate(layout.size(), predefined::byte).commit();
    original_ = {given.array.address, 1, type_.state()};
    load();
  }

  void* address() noexcept { return image_.data(); }

  void load() {
    each_run(
        [&](std::int64_t at, std::size_t bytes) { pack(original_, at, {&image_[at], bytes}); });
  }

  void store() {
    if (!written_) return;
    each_run(
        [&](std::int64_t at, std::size_t bytes) { unpack({&image_[at], bytes}, original_, at); });
  }

 private:
  void each_run(const run_visitor& visit) const {
    visit_runs(described_.state(), 0, count_ * described_.size(), visit);
  }

  bool written_;
  std::int64_t count_;
  datatype described_;
  std::vector<std::byte> image_;
  datatype type_;
  buffer original_;
};

/// A contiguous array, and a descriptor of it.
struct array_copy {
  explicit array_copy(const descriptor& original) : bytes(shape{original}.size()) {
    std::memcpy(&array, &original,
                offsetof(descriptor, dimensions) + original.rank * sizeof(descriptor::dimension));
    pack({original.address, std::ssize(bytes), byte_type()}, 0, bytes);
    array.address = bytes.data();
  }

  descriptor array{};
  std::vector<std::byte> bytes;
};

class staged_sections final : public held_buffers {
 public:
  staged_sections(std::vector<staging> all, std::list<array_copy> inputs)
      : all_{std::move(all)}, inputs_{std::move(inputs)} {}

 private:
  void reload() override { std::ranges::for_each(all_, &staging::load); }
  void finish(const status& /*outcome*/) override { std::ranges::for_each(all_, &staging::store); }

  std::vector<staging> all_;
  std::list<array_copy> inputs_;
};

}  // namespace

struct sections::state {
  /// Makes a handle that lasts for this call. The operation keeps the type alive after that.
  int* handle_for(const datatype& type) {
    types.push_back(type.commit());
    return &numbers.emplace_back(
        fortran_value_of(handles.datatypes.acquire(object_of(type.state()), type)));
  }

  std::vector<datatype> types;
  std::list<int> numbers;
  std::vector<staging> stagings;
  std::list<array_copy> inputs;
};

sections::sections() : state_{std::make_unique<state>()} {}

sections::~sections() {
  for (const datatype& type : state_->types) handles.datatypes.release(object_of(type.state()));
}

void* whole(section given) {
  if (given.array.contiguous()) return given.array.address;
  fail(errc::buffer, "{} is an array section with gaps, but this call needs contiguous memory",
       given.name);
}

descriptor* descriptor::translate(descriptor& room) const noexcept {
  // This is CFI_cdesc_t, as flang's ISO_Fortran_binding.h lays it out.
  struct [[gnu::may_alias]] c_descriptor {
    void* address;
    std::int64_t element_size;
    int version;
    std::uint8_t rank;
    struct {
      std::int64_t lower, extent, step;
    } dimensions[15];
  };
  const auto& given = *reinterpret_cast<const c_descriptor*>(this);
  room.address = given.address;
  room.element_size = given.element_size;
  room.version = translated;
  room.rank = given.rank;
  room.span = INT64_MAX;
  for (int i = 0; i < given.rank; ++i) {
    room.dimensions[i] = {
        .stride = given.dimensions[i].step, .lower = 1, .upper = given.dimensions[i].extent};
  }
  return &room;
}

std::int64_t descriptor::unit_of_strides() const noexcept {
  if (version == translated && span == INT64_MAX) return 1;
  constexpr std::int64_t largest_record = 1 << 24;
  if (span > largest_record) return element_size;
  // The first symbol is in every libgfortran, and the second in those from version 13 on.
  static const bool is_before_13 =
      ::dlsym(RTLD_DEFAULT, "__ieee_exceptions_MOD_ieee_get_status") != nullptr &&
      ::dlsym(RTLD_DEFAULT, "__ieee_exceptions_MOD_ieee_get_modes") == nullptr;
  // An array in a module's or a program's own storage is not allocatable.
  Dl_info module{};
  if (is_before_13 || ::dladdr(address, &module) != 0) return span;
  static constinit std::atomic_flag warned;
  if (!warned.test_and_set()) {
    warn(
        "a Fortran buffer is taken for an ordinary array, but gfortran describes a pointer to "
        "components (p => particles%id) in the same way\n"
        "  if it is such a pointer, pass particles%id itself, or a datatype");
  }
  return element_size;
}

void refuse_temporary(section given) {
  if (!given.array.may_be_temporary()) return;
  fail(errc::buffer,
       "{} is a temporary copy, which gfortran frees when the call returns, so the data would be "
       "lost\n{}",
       given.name, remedy_for_temporary);
}

void warn_of_temporary(const char* call, const char* name) noexcept {
  static constinit std::atomic_flag warned;
  if (warned.test_and_set()) return;
  warn(
      text("{}: {} seems to be a temporary copy, which gfortran frees when the call returns, so "
           "its data may be lost\n{}",
           call, name, remedy_for_temporary));
}

descriptor* sections::lasting(descriptor* given) {
  return given->may_be_temporary() ? &state_->inputs.emplace_back(*given).array : given;
}

bool sections::retype(section given, std::int64_t count, int*& type) {
  const datatype* const old = usable(count, *type);
  if (old == nullptr || given.array.contiguous()) return false;
  check_fit(given, count, *old);
  type = state_->handle_for(shape{given.array}.locate(count, *old));
  return true;
}

bool sections::retype_blocks(section given, std::int64_t count, int*& type, std::int64_t total) {
  const datatype* const old = usable(total, *type);
  if (old == nullptr || given.array.contiguous()) return false;
  check_fit(given, total, *old);
  const shape layout{given.array};
  const std::int64_t block = count * old->extent();
  if (block <= 0 || block % layout.slab() != 0) return false;
  const datatype first = layout.locate(count, *old);
  type = state_->handle_for(datatype::resized(first, 0, layout.offset_of(block)));
  return true;
}

void* sections::listed(section given, const numbers& counts, const numbers& displacements,
                       int** type, const int* types) {
  if (given.array.contiguous()) return given.array.address;
  numbers lengths;
  numbers offsets;
  std::vector<datatype> used;
  for (std::size_t each = 0; each < counts.size(); ++each) {
    const datatype* const old = usable(counts[each], type != nullptr ? **type : types[each]);
    if (old == nullptr) continue;
    used.push_back(*old);
    lengths.push_back(counts[each]);
    offsets.push_back(checked_product(displacements[each], type != nullptr ? old->extent() : 1));
  }
  if (used.empty()) return given.array.address;
  const datatype all = datatype::structure(lengths, offsets, used).commit();
  check_fit(given, 1, all);
  if (type != nullptr && used[0].true_lower_bound() >= 0 && retype_blocks(given, 1, *type, 1)) {
    return given.array.address;
  }
  return state_->stagings.emplace_back(given, 1, all).address();
}

void* sections::partitions(section given, std::int64_t*& count, int*& type, int blocks) {
  const std::int64_t total = product(*count, blocks);
  if (retype_blocks(given, *count, type, total)) {
    count = one<std::int64_t>();
  } else if (usable(total, *type) != nullptr) {
    fail(errc::buffer,
         "{} is an array section whose partitions are not all laid out alike\n"
         "  let each partition be a whole number of steps in its last dimension",
         given.name);
  }
  return given.array.address;
}

void* sections::staged(section given, std::int64_t count, int type) {
  const datatype* const old = usable(count, type);
  if (old == nullptr || given.array.contiguous()) return given.array.address;
  check_fit(given, count, *old);
  return state_->stagings.emplace_back(given, count, *old).address();
}

void sections::finish(const int* request) {
  std::vector<staging>& all = state_->stagings;
  if (all.empty() && state_->inputs.empty()) return;
  auto* const pending =
      request != nullptr ? handles.requests.find(bits_of_fortran<MPI_Request>(*request)) : nullptr;
  if (pending == nullptr || pending->state() == &finished_send) {
    std::ranges::for_each(all, &staging::store);
  } else {
    auto holder = std::make_unique<staged_sections>(std::move(all), std::move(state_->inputs));
    const operation& inner = *pending->state();
    *pending = hold(std::move(holder), std::move(*pending));
    if (inspecting.checks) note_staging(inner, *pending->state());
  }
}

}  // namespace mpixx::capi::fortran
