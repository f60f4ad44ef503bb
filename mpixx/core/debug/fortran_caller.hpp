// Records where a Fortran program made its call, since the C function sees only the binding.
#pragma once

#include "mpixx/core/base/inspection.hpp"

namespace mpixx::detail {

/// Lives as long as a procedure of the binding. If procedures nest, the outermost one counts.
class fortran_caller {
 public:
  explicit fortran_caller(const void* return_address) noexcept {
    if (inspecting.checks && address == nullptr) [[unlikely]] {
      address = return_address;
      outermost_ = true;
    }
  }
  fortran_caller(const fortran_caller&) = delete;
  fortran_caller& operator=(const fortran_caller&) = delete;
  ~fortran_caller() {
    if (outermost_) [[unlikely]] {
      address = nullptr;
    }
  }

  [[gnu::tls_model("initial-exec")]] static constinit thread_local const void* address;

 private:
  bool outermost_ = false;
};

}  // namespace mpixx::detail
