#!/usr/bin/env bash
# Times the compilation of a small native program against one that has only three standard headers:
# compile_time.sh PREFIX [FLAG...]
set -euo pipefail

prefix=${1:?give the folder that mpixx is installed in}
shift

plain='#include <iostream>
#include <string>
#include <vector>
int main() { std::cout << std::vector<std::string>(3).size(); }'

native='#include <iostream>
#include <mpixx/mpixx.hpp>
struct particle { std::array<double, 3> position; int id; char kind; };
int main() {
  mpixx::session session;
  mpixx::communicator world = session.world();
  std::vector<particle> mine(10);
  if (world.rank() == 0) world.send(mine, mpixx::to{1});
  if (world.rank() == 1) mine = world.receive<std::vector<particle>>(mpixx::from{0});
  std::cout << world.allreduce(mine.size(), std::plus{});
}'

# Prints the least CPU time of five compilations.
seconds() {
  local source=$1 TIMEFORMAT='%U %S'
  shift
  "$prefix/bin/mpicxx" -std=c++20 "$@" -fsyntax-only -xc++ - <<<"$source"
  for _ in 1 2 3 4 5; do
    { time "$prefix/bin/mpicxx" -std=c++20 "$@" -c -xc++ - -o /dev/null <<<"$source"; } 2>&1
  done | awk 'NR == 1 || $1 + $2 < least { least = $1 + $2 } END { print least }'
}

plain_seconds=$(seconds "$plain" "$@")
native_seconds=$(seconds "$native" "$@")
awk -v plain="$plain_seconds" -v native="$native_seconds" \
  'BEGIN { printf "plain %.2f s, native %.2f s, ratio %.1f\n", plain, native, native / plain }'
