#!/usr/bin/env bash
# Runs the suites of messages, collectives and windows on libfabric's verbs provider, over Soft-RoCE
# inside the emulated machine.
set -euo pipefail
# shellcheck source=test/emulated/checks.sh
source "$(dirname "$0")/checks.sh"
export MPIXX_TRANSPORT=ofi FI_PROVIDER=verbs FI_UNIVERSE_SIZE=8 TEST_RDMA='windows messages'
suite=(--order=decl --rng-seed=1 --filenames-as-tags)

# A host with a card, on which only the private libfabric is used.
said=$(FI_PROVIDER=tcp LD_LIBRARY_PATH='' "$here/bin/mpixx-info" 2>&1)
if [[ $said == *libibverbs* ]]; then
  failed=$((failed + 1))
  echo "FAILED: the private libibverbs is not silent: $said"
fi

check "a stopped target" 2 stopped_target
FI_OFI_RXM_USE_SRX=1 check "a stopped target, with a large job's shared receive queue" 2 stopped_target

# These sizes travel in datagrams, in what ofi_rxm would cut into segments, and by its rendezvous.
for run in auto:48000 never:100000 auto:2000000 never:2000000; do
  MPIXX_SURVIVE=1 MPIXX_RDMA=${run%:*} check "a death amid messages, as $run" 3 death_in_stream "${run#*:}" 700000
done

# The suites' run paths would lead to the environment's libraries, which have no drivers.
libraries=("$EMULATED_ROOT"/usr/lib/x86_64-linux-gnu/lib{fabric,ibverbs,rdmacm,efa}.so.1)
export LD_PRELOAD=${libraries[*]}
check "what goes by RDMA" 2 strict_program "${suite[@]}" '[#rdma_test]~[double]'
check "windows" 2 window_test_program "${suite[@]}"
check "messages" 2 messages_test_program "${suite[@]}" '[#messages_test]'
check "collectives" 2 engine_test_program "${suite[@]}" '[#collectives_test]'
conclude
