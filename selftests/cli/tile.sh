#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# sluice tile, platform files, and the eager example.
# shellcheck source=selftests/tap.sh
. "$(dirname "$0")/../tap.sh"

examples=$(dirname "$sluice")/examples

# gives FILTER VALUE ARGUMENT...
gives() {
	local got

	got=$("$sluice" tile --json "${@:3}" | jq -c "$1")
	[[ $got == "$2" ]] || { echo "tile ${*:3}: $1 is $got, not $2" && false; }
}

all='[.tiling_key, .block_dim, .tile_bytes, .workspace_bytes, .core_elements]'

policies() {
	gives "$all" '[1,8,26048,0,[128,128,128,128,128,128,128,104]]' \
		IsInf --shape 4x250 --dtype f16 --platform ascend310p
	gives "$all" '[103,3,101376,0,[3072,3072,2049]]' IsInf --shape 8193 --platform ascend950
	gives '.core_elements' '[32,1]' Add --shape 33 --shape 1 --dtype bf16 --platform ascend910b
	gives '.core_elements | add' 4294967297 IsInf --shape 4294967297 --platform ascend910b
	gives "$all" '[0,0,0,0,[]]' IsInf --shape 4x0
	exits 0 '^cores 0 to 6 +128 ' "$sluice" tile IsInf --shape 1000 --platform ascend310p
	exits 0 'for planning only' "$sluice" tile IsInf --shape 1 --platform ascend950
}

operators() {
	gives '.core_elements | add' 512 ReduceSum --shape 512x4096 --attr axes=-1
	gives '.core_elements | add' 6000 example.Scale --shape 6000 --attr factor=0.5 \
		--plugin "$examples/plugin.so"
	gives '[.block_dim, .workspace_bytes]' '[8,64]' example.Centre --shape 6000 \
		--platform ascend310p --plugin "$examples/plugin_execute.so"
}

profile='cores = 3\nlocal_buffer = 64 KiB\nmemory = 1G\npolicy = block\n'

as_people_write() {
	local text

	for text in "$profile" "[platform]\n${profile%\\n}" "\xef\xbb\xbf${profile//\\n/\\r\\n}" \
		"[Platform]\n\t${profile//\\n/  \\n\\t}" "; A board\n\n${profile//\\n/ # so\\n}" \
		"${profile^^}" "${profile//\\n/\\r}" "${profile//= block/: \"block\"}" \
		"# $(printf %0500d 0)\n$profile"; do
		printf %b "${text//\\N/\\n}" >"$tmp/board.ini"
		gives "$all" '[2,3,6400,0,[64,32,36]]' IsInf --shape 132 --platform "$tmp/board.ini"
	done
}

# refuses TEXT MESSAGE
refuses() {
	printf %b "$1" >"$tmp/bad.ini"
	exits 1 "$2" "$sluice" tile IsInf --shape 4 --platform "$tmp/bad.ini"
}

bad_profiles() {
	refuses "${profile/3/0}" 'bad.ini:1: cores is 0; it must be from 1 to 1024'
	refuses "${profile/64 KiB/2000}" 'local buffer of 2000 bytes; one tile needs 2328'
	refuses "${profile/1G/lots}" "bad.ini:3: memory: 'lots' is not a size"
	refuses "${profile/block/fine}" 'must be block or coarse'
	refuses "${profile/memory/ram}" "'ram' is not a key"
	refuses "${profile}cores = 4" 'bad.ini:5: cores is given twice'
	refuses "${profile}padding 32" "bad.ini:5: write 'key = value'"
	refuses 'cores = 3' 'the key policy is missing'
	refuses '\xff\xfec\x00o\x00' 'not a short line of UTF-8'
	exits 1 'Is a directory' "$sluice" tile IsInf --shape 4 --platform "$tmp"
	exits 1 'is not host, ascend310p' "$sluice" tile IsInf --shape 4 --platform ascend9
}

bad_arguments() {
	exits 1 'IsInf: type i32 is not supported' "$sluice" tile IsInf --shape 4 --dtype i32
	exits 1 'operator Nothing is not supported' "$sluice" tile Nothing --shape 4
	exits 1 "'x' is not 1 to 16 integers" "$sluice" tile Softmax --shape 4 --attr axis=x
	exits 1 "attribute 'axe' is not" "$sluice" tile Softmax --shape 4 --attr axe=1
	exits 1 'decides a shape' "$sluice" tile Reshape --shape 4 --shape 2
	exits 1 'cannot load a plugin' "$sluice" tile IsInf --shape 4 --plugin "$tmp/none.so"
	exits 2 'rank above 8' "$sluice" tile IsInf --shape 1x1x1x1x1x1x1x1x1
	exits 2 'is not a type' "$sluice" tile IsInf --shape 4 --dtype f8
	exits 2 'give an operator and a --shape' "$sluice" tile IsInf
}

check 'each policy' policies
check 'attributes and plugins' operators
check 'profiles as people write them' as_people_write
check 'bad profiles' bad_profiles
check 'bad arguments' bad_arguments
check 'the eager example' exits 0 '^0.018 0.119 0.500$' "$examples/eager"
finish
