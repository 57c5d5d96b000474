#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# ONNX models on a device with DMA channels, which must carry their inputs and outputs.
# shellcheck source=selftests/tap.sh
. "$(dirname "$0")/../tap.sh"

cases=/usr/share/libonnx-testdata/data/pytorch-converted
moved=/sys/class/misc/sluice0/engine_bytes

# right CASE BYTES: the outputs are right, and the channels moved at least BYTES.
right() {
	local before

	before=$(<"$moved")
	exits 0 '^1 passed, 0 failed' "$sluice" check "$cases/$1" --device /dev/sluice0
	grep . "${moved%/*}"/{engine,cpu}_bytes
	(($(<"$moved") - before >= $2))
}

counters() {
	"$sluice" run "$cases/test_Conv2d/model.onnx" --device /dev/sluice0 --json |
		jq -e '.engine_bytes > 10 * .cpu_bytes and .uring_launches > 0'
}

# 840 B in and 640 B out. Each may cross a page of the heap, and a part under 256 B is the CPU's.
check 'a convolution' right test_Conv2d $((840 + 640 - 2 * 255))
check 'pooling 4 MB' right test_MaxPool2d_stride_padding_dilation 4000000
check 'sluice run reports the channels' counters
finish
