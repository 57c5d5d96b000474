#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The udev rule and the systemd unit, as udev and systemd themselves carry them out.
# shellcheck source=selftests/tap.sh
. "$(dirname "$0")/../tap.sh"

: "${SLUICE_MODULES:?this test changes the system, and is only for the guest}"
packaging=$top/tools/packaging

# The guest's files are read-only, so the tests put empty folders over them.
cover() {
	mount -t tmpfs tmp "$1"
}

# as GROUP COMMAND...
as() {
	setpriv --reuid=65534 --regid=65534 --groups="$1" "${@:2}"
}

rule() {
	mkdir -p /run/udev/rules.d
	cp "$packaging/70-sluice.rules" /run/udev/rules.d
	"$sluice" device create sluice12
	[[ $(stat -c %a /dev/sluice12) == 600 ]]
	udevadm test /sys/class/misc/sluice12
	[[ $(stat -c '%a %U %G' /dev/sluice12) == '660 root sluice' ]]
	as sluice sh -c ': <>/dev/sluice12'
	exits 2 'Permission denied' as 65534 sh -c ': <>/dev/sluice12'
	"$sluice" device destroy 12
}

# Waits up to a minute for a command to succeed.
eventually() {
	local deadline=$((SECONDS + 60))

	until "$@"; do
		((SECONDS < deadline)) || return 1
		sleep 0.5
	done
}

# A system that has only our unit, and the one that it wants. The provider comes late.
unit() {
	local units=/etc/systemd/system

	rmmod sluice
	mkdir -p "$units/sluice-devices.service.d" /etc/sluice /etc/modprobe.d
	cp "$packaging/sluice-devices.service" /lib/systemd/system/modprobe@.service "$units"
	printf '[Unit]\nDescription=Stub\n' | tee "$units"/{multi-user,basic,sysinit}.target
	printf '[Service]\nStandardOutput=append:%s\n' "$tmp/said" >"$units/sluice-devices.service.d/test.conf"
	systemctl enable sluice-devices
	printf '[sluice1]\nsize = 8M\nquota = 4M\nchannel = fakedma\n' >/etc/sluice/devices.ini
	printf 'install sluice insmod %s\n' "$SLUICE_MODULES/sluice.ko" >/etc/modprobe.d/sluice.conf
	cover /usr/local/bin
	ln -s "$sluice" /usr/local/bin
	container=test SYSTEMD_UNIT_PATH=$units unshare --pid --mount-proc --kill-child \
		/lib/systemd/systemd --unit=multi-user.target --log-target=console &
	trap 'kill -KILL $!' EXIT
	eventually grep -s 'cannot attach fakedma' "$tmp/said"
	insmod "$SLUICE_MODULES/fakedma.ko"
	eventually grep -sx 2 /sys/class/misc/sluice1/channels
	"$sluice" device list 1 --json | jq -e '.devices[0] | .size_bytes == 8388608 and .quota_bytes == 4194304'
}

cp /etc/{passwd,group,os-release} "$tmp"
cover /etc
cp "$tmp"/{passwd,group,os-release} /etc
echo 'sluice:x:987:' >>/etc/group

check 'the udev rule gives devices to the group' rule
check 'the unit loads the module and applies the file, once the provider is there' unit
finish
