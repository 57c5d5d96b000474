#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# sluice pack: its files, output and exit status. selftests/lib/pack.c judges the packings.
# shellcheck source=selftests/tap.sh
source "$(dirname "$0")/../tap.sh"
cd "$tmp" || exit

printf '%s\n' id,lower,upper,size a,0,4,300 b,0,2,100 c,2,4,100 >plain.csv

# refuses PATTERN ROW...: a file of these rows fails with that message.
refuses() {
	printf '%s\n' "${@:2}" | exits 1 "$1" "$sluice" pack -
}

reports() {
	exits 0 '^peak +400 B' "$sluice" pack plain.csv
	[[ $("$sluice" pack plain.csv --json | tr -d ' \n') == \
		'{"buffers":3,"peak_bytes":400,"lower_bound_bytes":400,"fits":true}' ]]
	echo id,lower,upper,size | exits 0 '"peak_bytes": 0' "$sluice" pack - --json
}

writes_offsets() {
	"$sluice" pack plain.csv --output out.csv
	printf '%s\n' id,lower,upper,size,offset a,0,4,300,0 b,0,2,100,300 c,2,4,100,300 |
		diff - out.csv
	install -m 600 /dev/null again.csv
	"$sluice" pack out.csv --output again.csv
	diff out.csv again.csv
	[[ $(stat -c %a again.csv) == 600 ]]
}

honours_columns() {
	printf '%s\r\n' $'\xef\xbb\xbfSize;ID;Offset;upper;lower;alignment' '10;a;0;2;0;' '' \
		'10;b;;2;0;64' | "$sluice" pack - --output out.csv
	printf '%s\n' id,lower,upper,size,alignment,offset a,0,2,10,1,0 b,0,2,10,64,64 |
		diff - out.csv
}

ids_stay_text() {
	printf '%s\n' id,lower,upper,size '"a,""b""",0,1,1' '=1+1,1,2,1' -7,2,3,1 |
		"$sluice" pack - --output out.csv
	printf '%s\n' '"a,""b""",0,1,1,0' "'=1+1,1,2,1,0" -7,2,3,1,0 >wanted.csv
	tail -n +2 out.csv | diff wanted.csv -
}

capacity() {
	exits 0 '^fits +yes' "$sluice" pack plain.csv --capacity 400
	exits 1 '"fits": false' "$sluice" pack plain.csv --capacity 399 --json
	exits 1 'raise --capacity to 400$' "$sluice" pack plain.csv --capacity 399
	printf '%s\n' id,lower,upper,size,offset a,0,1,2,1 b,0,1,2, |
		exits 1 'found no packing within 4 bytes' "$sluice" pack - --capacity 4 -t 1000
}

bad_files() {
	exits 1 'missing.csv: No such file' "$sluice" pack missing.csv
	refuses "no 'size' column" id,lower,upper a,0,1
	refuses ":3: upper '1' is below lower" id,lower,upper,size a,0,1,1 b,2,1,1
	refuses "size '-1' is not a whole number" id,lower,upper,size a,0,1,-1
	refuses 'is above 2\^63' id,lower,upper,size a,0,9223372036854775808,1
	refuses 'not a multiple' id,lower,upper,size,alignment,offset a,0,1,1,4,2
	refuses 'items 0 and 1 are fixed' id,lower,upper,size,offset a,0,1,2,0 b,0,1,2,1
	refuses '64 bits' id,lower,upper,size {a,b},0,1,9223372036854775808
}

bad_usage() {
	exits 2 'name a CSV file' "$sluice" pack
	exits 2 'Too many' "$sluice" pack plain.csv plain.csv
	exits 2 'not a size' "$sluice" pack plain.csv --capacity lots
	exits 2 'seconds above 0' "$sluice" pack plain.csv --time-limit nan
}

failed_write_keeps_the_old_file() {
	mkdir kept
	echo old >kept/out.csv
	{
		echo id,lower,upper,size
		seq -f '%g,0,1,1' 1000
	} >long.csv
	(
		trap '' XFSZ
		ulimit -f 4
		exits 1 'out.csv: File too large' "$sluice" pack long.csv --output kept/out.csv
	)
	[[ $(cat kept/*) == old ]]
}

for name in reports writes_offsets honours_columns ids_stay_text capacity bad_files bad_usage \
	failed_write_keeps_the_old_file; do
	check "${name//_/ }" "$name"
done
check 'the example meets the bound' exits 0 'arena of 1228800 bytes' "${sluice%/*}/examples/pack"
finish
