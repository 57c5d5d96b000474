#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# sluice device, on the hardware that selftests/suite gives an x86 guest.
# shellcheck source=selftests/tap.sh
. "$(dirname "$0")/../tap.sh"

device() {
	"$sluice" device "$@"
}

# shows FILTER: it is true of the list.
shows() {
	device list --json | jq -e "$1"
}

destroy_all() {
	local n

	for n in 1 2 3; do
		[[ ! -e /dev/sluice$n ]] || device destroy "$n"
	done
}

each_pool() {
	trap destroy_all EXIT
	[[ $(device create --node 1 --size 32m --quota 4M --quota nobody=none) == /dev/sluice1 ]]
	device create --address 0x30000000 --size 16M --json | jq -e '.devices[0].pool == "carve-out"'
	device create sluice3 --pci 00:11.0 --bar 2
	shows '[.devices[1:][] | [.node, .size_bytes, .quota_bytes, .bar]] ==
		[[1, 33554432, 4194304, null], [null, 16777216, null, null], [null, 16777216, null, 2]] and
		[.users[] | select(.device == 1) | [.user, .quota_bytes]] == [["nobody", null]]'
	exits 0 '^/dev/sluice3 +bar +- +0000:00:11.0 +16 MiB +0 B +16 MiB' device list
	exits 1 'CPU cores should not compute' "$sluice" run --device /dev/sluice3 \
		/usr/share/libonnx-testdata/data/node/test_relu/model.onnx
	exits 0 '^1 passed' "$sluice" check --device /dev/sluice2 /usr/share/libonnx-testdata/data/node/test_relu
	device set /dev/sluice1 --quota default --json | jq -e '.devices[0].quota_bytes == null'
}

bad_requests() {
	trap destroy_all EXIT
	exits 2 'only one of' device create --node 0 --address 1G --size 2M
	exits 2 'pci and bar' device create --pci 00:11.0
	exits 2 "no user 'no-one'" device set 0 --quota no-one=1G
	exits 2 'not a device' device destroy sluice64
	exits 1 'no such device' device destroy 5
	exits 1 'belongs to the driver virtio-pci' device create --pci 00:01.0 --bar 4
	exits 1 'cannot attach none' device create --channel none
	[[ ! -e /dev/sluice1 ]]
}

file() {
	trap destroy_all EXIT
	printf '\xef\xbb\xbf# Ours\r\n[sluice2]\r\n  Node = 1\r\n  size = "8 MiB" # all\r\n  quota = root = 2M\r\n' >"$tmp/a.ini"
	device apply "$tmp/a.ini"
	device apply "$tmp/a.ini" --json | jq -e '.devices[1].size_bytes == 8388608 and .users[-1].quota_bytes == 2097152'
	printf '[sluice0]\nnode = 0\n[sluice1]\nsize = 4M\n' >"$tmp/b.ini"
	exits 1 'sluice0.: it exists with another pool' device apply "$tmp/b.ini"
	[[ -e /dev/sluice1 ]]
	printf '[sluice3]\nsize = 4M\nsighs = 1\n' >"$tmp/c.ini"
	exits 1 "c.ini:3: 'sighs' is not a key" device apply "$tmp/c.ini"
	[[ ! -e /dev/sluice3 ]]
}

watching() {
	local pid=$BASHPID

	trap destroy_all EXIT
	device create
	"$sluice" --verbose device events --count 1 --json >"$tmp/events" 2>"$tmp/listening" &
	exec 3<>/dev/sluice1
	device top 1 --count 1 --json | jq -e ".clients | length == 1 and .[0].pid == $pid and .[0].launches_per_s == 0"
	until grep -q listening "$tmp/listening"; do sleep 0.1; done
	device destroy 1
	wait $!
	jq -e '.event == "device-removed" and .device == 1' "$tmp/events"
}

self_test() {
	local channels

	channels=$(</sys/class/misc/sluice0/channels)
	device test --max-size 4M --json | jq -e ".passed and (.sizes | length == 6) and
		([.channels[] | select(.verdict == \"ok\")] | length == $channels)"
	((channels)) || return 0
	echo 16384 >/sys/module/fakedma/parameters/fail_length
	trap 'echo 0 >/sys/module/fakedma/parameters/fail_length' EXIT
	exits 1 'a copy of 16 KiB: .*engine reported an error' device test
	exits 1 ' faulty$' device test
}

check 'a device of each kind' each_pool
check 'bad requests' bad_requests
check 'a configuration file' file
check 'top and events' watching
check 'sluice device test' self_test
finish
