// Runs operation x memory kind on each side x layout x size, and holds every byte of both sides,
// gaps included, to what the same call does in host memory. It needs only MPI and a CUDA driver.
//
// Usage: matrix [THINNING...]. For the sizes in turn, only one case in so many runs.
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <deque>
#include <filesystem>

#include "test/gpu/operations.hpp"
#include "test/gpu/program.hpp"

namespace matrix {
namespace {

using program::bytes;
using program::kind;
using program::memory;

constexpr std::array kind_names{"host", "pinned", "device", "managed", "pool"};
constexpr int kinds = kind_names.size();
/// One packet; several; more than the eager limit; and several staged pieces.
constexpr std::array counts{1, 200, 1500, 24000};
constexpr MPI_Aint widest_extent = 96;

struct layout {
  const char* name;
  MPI_Datatype in, out;
};

MPI_Datatype committed(MPI_Datatype type, MPI_Aint extent) {
  MPI_Datatype resized = MPI_DATATYPE_NULL;
  MPI_Type_create_resized(type, 0, extent, &resized);
  MPI_Type_commit(&resized);
  MPI_Type_free(&type);
  return resized;
}

std::vector<layout> make_layouts() {
  MPI_Datatype dense{}, strided{}, block{}, odd{};
  MPI_Type_contiguous(ints_per_element, MPI_INT, &dense);
  MPI_Type_vector(3, 4, 8, MPI_INT, &strided);
  MPI_Type_create_subarray(3, std::array{2, 3, 4}.data(), std::array{2, 2, 3}.data(),
                           std::array{0, 1, 1}.data(), MPI_ORDER_C, MPI_INT, &block);
  MPI_Type_create_hindexed(3, std::array{5, 1, 6}.data(), std::array<MPI_Aint, 3>{41, 2, 9}.data(),
                           MPI_INT, &odd);
  dense = committed(dense, ints_per_element * sizeof(int));
  strided = committed(strided, widest_extent);
  block = committed(block, widest_extent);
  odd = committed(odd, 67);
  return {{"contiguous", dense, dense},
          {"vector to contiguous", strided, dense},
          {"contiguous to subarray", dense, block},
          {"vector", strided, strided},
          {"subarray to unaligned", block, odd}};
}

/// Memory of one kind for both sides, and windows over the output once it is exposed.
struct site {
  site(const program::gpu& gpu, kind sort, MPI_Aint bytes)
      : room{bytes}, in(gpu, sort, room), out(gpu, sort, room) {}
  site(const site&) = delete;
  site& operator=(const site&) = delete;
  ~site() {
    if (window == MPI_WIN_NULL) return;
    MPI_Win_free(&window);
    MPI_Win_free(&dynamic);
  }

  void expose(int rank, int size) {
    MPI_Win_create(out.data(), room, 1, MPI_INFO_NULL, WORLD, &window);
    MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &dynamic);
    MPI_Win_attach(dynamic, out.data(), room);
    std::vector<MPI_Aint> addresses(size);
    MPI_Aint own = 0;
    MPI_Get_address(out.data(), &own);
    MPI_Allgather(&own, 1, MPI_AINT, addresses.data(), 1, MPI_AINT, WORLD);
    next_address = addresses[(rank + 1) % size];
  }

  MPI_Aint room;
  memory in, out;
  MPI_Win window = MPI_WIN_NULL;
  MPI_Win dynamic = MPI_WIN_NULL;
  MPI_Aint next_address = 0;
};

class runner {
 public:
  runner(int rank, int size) : rank_{rank}, size_{size}, gpu_{rank} {
    const int periodic = 1;
    MPI_Cart_create(WORLD, 1, &size, &periodic, 0, &ring_);
    register_packed_representation();
    int number = ::getpid();
    MPI_Bcast(&number, 1, MPI_INT, 0, WORLD);
    const auto name =
        std::filesystem::temp_directory_path() / ("mpixx-matrix-" + std::to_string(number));
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    MPI_File_open(WORLD, name.c_str(),
                  MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE,
                  MPI_INFO_NULL, &file_);
  }

  void close() { MPI_File_close(&file_); }

  void run_size(int count, int thinning) {
    const MPI_Aint room = room_for(count);
    const bytes input = program::pattern(room, 2 * rank_);
    const bytes output = program::pattern(room, 2 * rank_ + 1);
    std::deque<site> sites;
    for (int each = 0; each < kinds; ++each) sites.emplace_back(gpu_, kind(each), room);
    // In this last one the ranks differ.
    sites.emplace_back(gpu_, rank_ % 2 == 0 ? kind::device : kind::host, room);
    for (site& each : sites) each.expose(rank_, size_);

    const auto result_of = [&](const operation& call, const layout& shape, int from, int to) {
      sites[from].in.write(input);
      sites[to].out.write(output);
      return run(call, shape, count, sites[from], sites[to]);
    };
    int turn = 0;
    for (const operation& call : operations) {
      for (const layout& shape : layouts_) {
        std::array<bytes, 2> expected;
        for (int pair = 1; pair <= kinds * kinds; ++pair) {
          if (turn++ % thinning != 0) continue;
          if (expected[0].empty()) expected = result_of(call, shape, 0, 0);
          const bool differ = pair == kinds * kinds;
          const int from = differ ? kinds : pair / kinds;
          const int to = differ ? kinds : pair % kinds;
          if (passes(result_of(call, shape, from, to) == expected)) continue;
          std::printf("rank %d: wrong: %s, %s, %d elements, %s to %s\n", rank_, call.name,
                      shape.name, count, differ ? "varied" : kind_names[from],
                      differ ? "varied" : kind_names[to]);
        }
      }
    }
  }

  /// Every operation on new memory, which cudaMemcpy may still be filling. This comes before any
  /// use of pool memory, after which the context finishes every such call.
  void run_after_early_return(kind sort, const layout& shape, int count) {
    const bytes input = program::pattern(room_for(count), 2 * rank_);
    const bytes output = program::pattern(room_for(count), 2 * rank_ + 1);
    const auto result_of = [&](const operation& call, kind where) {
      site fresh{gpu_, where, room_for(count)};
      // Each copy waits for the one before, so the ranks take turns to have either side pending.
      if (rank_ % 2 == 0) fresh.out.write_in_default_stream(output);
      fresh.in.write_in_default_stream(input);
      if (rank_ % 2 != 0) fresh.out.write_in_default_stream(output);
      if (call.needs_windows) fresh.expose(rank_, size_);
      return run(call, shape, count, fresh, fresh);
    };
    for (const operation& call : operations) {
      if (passes(result_of(call, sort) == result_of(call, kind::host))) continue;
      std::printf("rank %d: wrong after cudaMemcpy: %s, %s, %d elements of %s memory\n", rank_,
                  call.name, shape.name, count, kind_names[static_cast<int>(sort)]);
    }
  }

  void run_after_early_returns() {
    run_after_early_return(kind::device, layouts_.front(), counts[0]);
    run_after_early_return(kind::device, layouts_.front(), counts[2]);
    run_after_early_return(kind::managed, layouts_.back(), counts[1]);
  }

  /// Every predefined reduction, on every sort of element that it is defined for.
  void run_reductions() {
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    for (MPI_Datatype type : {MPI_INT8_T,
                              MPI_INT16_T,
                              MPI_INT32_T,
                              MPI_INT64_T,
                              MPI_UINT8_T,
                              MPI_UINT16_T,
                              MPI_UINT32_T,
                              MPI_UINT64_T,
                              MPI_INTEGER16,
                              MPI_C_BOOL,
                              MPI_BYTE,
                              MPI_REAL2,
                              MPI_FLOAT,
                              MPI_DOUBLE,
                              MPI_LONG_DOUBLE,
                              MPI_C_FLOAT_COMPLEX,
                              MPI_C_DOUBLE_COMPLEX,
                              MPI_SHORT_INT,
                              MPI_2INT,
                              MPI_LONG_INT,
                              MPI_FLOAT_INT,
                              MPI_DOUBLE_INT,
                              MPI_LONG_DOUBLE_INT,
                              MPI_2REAL,
                              MPI_2DOUBLE_PRECISION}) {
      for (MPI_Op call : {MPI_SUM, MPI_PROD, MPI_MIN, MPI_MAX, MPI_BAND, MPI_BOR, MPI_BXOR,
                          MPI_LAND, MPI_LOR, MPI_LXOR, MPI_MINLOC, MPI_MAXLOC}) {
        for (const int shift : {0, 1}) check_reduction(type, call, shift);
      }
    }
  }

  long cases = 0;
  long failures = 0;

 private:
  [[nodiscard]] MPI_Aint room_for(int count) const { return widest_extent * count * (size_ + 1); }

  /// Gives all the bytes of both sides.
  std::array<bytes, 2> run(const operation& call, const layout& shape, int count,
                           const site& source, const site& target) const {
    call.run({{source.in.data(), shape.in},
              {target.out.data(), shape.out},
              count,
              target.room,
              rank_,
              size_,
              target.window,
              target.dynamic,
              target.next_address,
              ring_,
              file_});
    DRIVER(cuStreamSynchronize, CU_STREAM_LEGACY);
    return {source.in.read(), target.out.read()};
  }

  bool passes(bool right) {
    ++cases;
    failures += right ? 0 : 1;
    return right;
  }

  /// Bytes from a small set give zeros, ties and both signs, and in no type a NaN or a product
  /// that must be rounded.
  static bytes numbers(MPI_Datatype type, int shift, unsigned seed) {
    bytes made = program::pattern(4096, seed);
    const bool in_floats = type == MPI_C_FLOAT_COMPLEX;
    for (std::size_t at = 0; at < made.size(); ++at) {
      const std::size_t width = in_floats ? 4 : 8;
      const std::size_t place = (at + 8 - shift) % width;
      made[at] = std::array<unsigned char, 4>{0x00, 0x00, 0x41, 0xc1}[made[at] % 4];
      if ((in_floats || type == MPI_C_DOUBLE_COMPLEX) && place < width - 2) made[at] = 0;
      // x87's format has an explicit leading bit.
      if ((type == MPI_LONG_DOUBLE || type == MPI_LONG_DOUBLE_INT) && place == 7) made[at] = 0xc1;
    }
    return made;
  }

  void check_reduction(MPI_Datatype type, MPI_Op call, int shift) {
    constexpr int count = 100;
    const bytes left = numbers(type, shift, 1);
    const bytes right = numbers(type, shift, 2);
    bytes expected = right;
    if (MPI_Reduce_local(&left[shift], &expected[shift], count, type, call) != MPI_SUCCESS) return;
    for (const kind source : {kind::host, kind::device}) {
      const memory in{gpu_, source, left};
      const memory inout{gpu_, kind::device, right};
      const int code = MPI_Reduce_local(in.data() + shift, inout.data() + shift, count, type, call);
      if (passes(code == MPI_SUCCESS && inout.read() == expected)) continue;
      std::array<char, MPI_MAX_OBJECT_NAME> name{};
      int length = 0;
      MPI_Type_get_name(type, name.data(), &length);
      std::printf("rank %d: wrong: reduction %#x of %s, from %s memory at offset %d\n", rank_,
                  MPI_Op_toint(call), name.data(), kind_names[static_cast<int>(source)], shift);
    }
  }

  int rank_;
  int size_;
  program::gpu gpu_;
  MPI_Comm ring_{};
  MPI_File file_{};
  std::vector<layout> layouts_ = make_layouts();
};

}  // namespace
}  // namespace matrix

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  int size = 0;
  MPI_Comm_rank(WORLD, &rank);
  MPI_Comm_size(WORLD, &size);
  long failures = 0;
  try {
    matrix::runner all{rank, size};
    all.run_after_early_returns();
    all.run_reductions();
    int argument = 0;
    for (const int count : matrix::counts) {
      all.run_size(count, ++argument < argc ? std::max(1, std::stoi(argv[argument])) : 1);
    }
    all.close();
    MPI_Allreduce(&all.failures, &failures, 1, MPI_LONG, MPI_SUM, WORLD);
    if (rank == 0)
      std::printf("%ld cases on each of %d ranks, %ld wrong\n", all.cases, size, failures);
  } catch (const std::exception& problem) {
    std::fprintf(stderr, "matrix: %s\n", problem.what());
    MPI_Abort(WORLD, 2);
  }
  MPI_Finalize();
  return failures == 0 ? 0 : 1;
}
