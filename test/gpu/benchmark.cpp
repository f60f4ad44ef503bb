// Times device transfers between two ranks that share a device, beside CUDA's own copies.
//
// Usage: benchmark [REPETITIONS]
#include <mpi.h>

#include <algorithm>
#include <cstdio>

#include "test/gpu/program.hpp"

namespace {

using program::kind;
using program::memory;

int repetitions = 100;

template <class Action>
double microseconds_for(Action action) {
  action();
  const double start = MPI_Wtime();
  for (int each = 0; each < repetitions; ++each) action();
  return (MPI_Wtime() - start) / repetitions * 1e6;
}

double one_way(const memory& data, int bytes, int rank) {
  return microseconds_for([&] {
           if (rank == 0) MPI_Send(data.data(), bytes, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
           MPI_Recv(data.data(), bytes, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
           if (rank == 1) MPI_Send(data.data(), bytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
         }) /
         2;
}

/// The face of a cube of doubles in which no two elements are adjacent.
void time_face(const program::gpu& gpu, const memory& cube, const memory& packed) {
  constexpr int side = 200;
  MPI_Datatype face = MPI_DATATYPE_NULL;
  MPI_Type_vector(side * side, 1, side, MPI_DOUBLE, &face);
  MPI_Type_commit(&face);
  const double ours = microseconds_for([&] {
    int position = 0;
    MPI_Pack(cube.data(), 1, face, packed.data(), side * side * sizeof(double), &position,
             MPI_COMM_SELF);
  });
  MPI_Type_free(&face);
  CUDA_MEMCPY2D rows{};
  rows.srcMemoryType = rows.dstMemoryType = CU_MEMORYTYPE_DEVICE;
  rows.srcDevice = reinterpret_cast<CUdeviceptr>(cube.data());
  rows.dstDevice = reinterpret_cast<CUdeviceptr>(packed.data());
  rows.srcPitch = side * sizeof(double);
  rows.dstPitch = rows.WidthInBytes = sizeof(double);
  rows.Height = std::size_t{side} * side;
  const double theirs = microseconds_for([&] {
    DRIVER(cuMemcpy2DAsync, &rows, gpu.stream);
    gpu.wait();
  });
  std::printf("packing a face: %.1f us, %.2f of the speed of cuMemcpy2D (target: 1)\n", ours,
              theirs / ours);
}

void run(int rank) {
  constexpr int large = 64 << 20;
  const program::gpu gpu{0};
  const memory data{gpu, kind::device, large};
  const double small_time = one_way(data, 8, rank);
  const double large_time = one_way(data, large, rank);
  if (rank != 0) return;
  const memory other{gpu, kind::device, large};
  const double copy_time = microseconds_for([&] {
    gpu.start_copy(other.data(), data.data(), large);
    gpu.wait();
  });
  std::printf("8 bytes: %.1f us (target: under 10)\n", small_time);
  std::printf("64 MiB: %.1f us, %.2f of the bandwidth of cuMemcpy (target: 0.9)\n", large_time,
              copy_time / large_time);
  time_face(gpu, data, other);
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  int size = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  try {
    if (size != 2) throw std::runtime_error{"this needs two ranks"};
    if (argc > 1) repetitions = std::max(1, std::stoi(argv[1]));
    run(rank);
  } catch (const std::exception& problem) {
    std::fprintf(stderr, "benchmark: %s\n", problem.what());
    MPI_Abort(MPI_COMM_WORLD, 2);
  }
  MPI_Finalize();
}
