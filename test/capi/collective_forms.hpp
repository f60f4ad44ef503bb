// Runs one check on the blocking, nonblocking and persistent form of a collective.
#pragma once

#include "test/capi/support.hpp"

/// An array that serves the `int` forms and the large ones.
struct numbers {
  explicit numbers(ints values) : narrow{std::move(values)}, wide{narrow.begin(), narrow.end()} {}
  operator const int*() const { return narrow.data(); }
  operator const MPI_Count*() const { return wide.data(); }

  ints narrow;
  std::vector<MPI_Count> wide;
};

template <class Check, class Blocking, class Nonblocking, class Persistent>
void in_three_forms(Check check, Blocking blocking, Nonblocking nonblocking, Persistent persistent,
                    MPI_Comm comm = MPI_COMM_WORLD) {
  for (int form = 0; form < 3; ++form) {
    CAPTURE(form);
    check([&](const auto&... arguments) {
      MPI_Request request = MPI_REQUEST_NULL;
      if (form == 0) blocking(arguments..., comm);
      if (form == 1) nonblocking(arguments..., comm, &request);
      if (form == 2) persistent(arguments..., comm, MPI_INFO_NULL, &request);
      if (form == 2) MPI_Start(&request);
      MPI_Wait(&request, MPI_STATUS_IGNORE);
      if (form == 2) MPI_Request_free(&request);
    });
  }
}
