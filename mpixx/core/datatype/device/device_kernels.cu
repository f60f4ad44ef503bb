// The GPU's kernels. They are built into the library as PTX, which the driver compiles.
#include "mpixx/core/datatype/device/device_work.hpp"

namespace mpixx::detail {

template <class Work>
__device__ void run_share(const Work& work) {
  auto memory = [](std::uint64_t address, std::size_t) { return reinterpret_cast<void*>(address); };
  const std::int64_t threads = std::int64_t{gridDim.x} * blockDim.x;
  const std::int64_t thread = std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  for (std::int64_t item = thread; item < work.items; item += threads) run_item(work, item, memory);
}

extern "C" __global__ void mpixx_move(move_work work) { run_share(work); }
extern "C" __global__ void mpixx_reduce(reduce_work work) { run_share(work); }

}  // namespace mpixx::detail
