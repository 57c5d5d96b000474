#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# A short, seeded run of each fuzz target, and allocations that fail.
# shellcheck source=selftests/tap.sh
. "$(dirname "$0")/../tap.sh"

built=$(dirname "$sluice")/selftests/fuzz

# The libraries of this build give no coverage, for which libFuzzer would drop most seeds.
fuzz() {
	exits 0 "^Done $2 runs" "$top/selftests/fuzz/run" "$built/$1" "$tmp/$1" -runs="$2" -seed=1 \
		-keep_seed=1 -mutate_depth=2
}

check 'the SDMA core' fuzz sdma 10000
check .npy fuzz npy 20000
check 'ONNX models' fuzz onnx 10000
check 'no memory for eager calls' exits 0 errors "$built/nomem"
check 'no memory for graphs' exits 0 errors "$built/nomem" "$built"/onnx.seeds/seed-000[0125]
check "no memory for each product's method" exits 0 errors "$built/nomem" \
	"$built"/onnx.seeds/seed-000[6-9]
finish
