#!/usr/bin/env python3
"""The async_ calls refuse what GCC 12 would destroy twice inside co_await, and nothing else."""

import re
import subprocess
import sys
import unittest

PROGRAM = """
#include <mpixx/async.hpp>
template <int Case> struct report { std::string host; };
struct point { double x, y; };
void use(mpixx::communicator comm, report<0>& named, mpixx::to next, mpixx::from last) {
  comm.async_send(named, next);
  comm.async_receive<report<0>>(last);
  comm.async_send(report<0>{}, next, [](std::error_code) {});
  comm.async_send(mpixx::owned(point{}), next);
  comm.async_send(std::string{}, next);

  comm.async_send(report<1>{}, next);
  comm.async_send(mpixx::owned(report<2>{}), next, asio::deferred);
  comm.async_receive(report<3>{}, last);
  comm.async_allgatherv(std::array<report<4>, 1>{});
}
"""


class Temporaries(unittest.TestCase):
    def test_only_aggregates_with_destructors_that_may_be_awaited_are_refused(self) -> None:
        command = ["g++", "-std=c++20", "-I.", f"-idirafter{sys.prefix}/include", "-fsyntax-only"]
        said = subprocess.run(
            [*command, "-xc++", "-"], input=PROGRAM, capture_output=True, text=True, check=False
        ).stderr
        errors = [line for line in said.splitlines() if "error: " in line]
        self.assertEqual(["mpixx: GCC 12 destroys" in line for line in errors], [True] * 4, said)
        refused = re.findall(r"refuse_temporary_aggregate\(\) \[with Data = \S*report<(\d)>", said)
        self.assertEqual(sorted(refused), ["1", "2", "3", "4"])


if __name__ == "__main__":
    unittest.main()
