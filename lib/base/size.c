// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Byte counts to and from text. Parsing is by hand because strtod() follows the locale. */
#include <ctype.h>
#include <stdio.h>
#include <strings.h>

#include "base/base.h"

static const char units[] = "KMGTPE";

/* The power of two that @suffix stands for, or -1. */
static int suffix_shift(const char *suffix)
{
	const char *unit = *suffix ? strchr(units, toupper((unsigned char)*suffix)) : NULL;

	if (unit)
		suffix++;
	if (*suffix && strcasecmp(suffix, "b") != 0 && (!unit || strcasecmp(suffix, "ib") != 0))
		return -1;
	return unit ? 10 * (int)(unit - units + 1) : 0;
}

int sluice_parse_size(const char *text, uint64_t *bytes)
{
	unsigned __int128 value = 0, scale = 1;
	bool point = false;
	int digits = 0, shift;
	const char *p;

	for (p = text; isdigit((unsigned char)*p) || (*p == '.' && !point); p++) {
		if (*p == '.') {
			point = true;
			continue;
		}
		if (++digits > 20)
			return sluice_fail(-ERANGE, "size '%s' has too many digits", text);
		value = value * 10 + (*p - '0');
		scale *= point ? 10 : 1;
	}
	shift = suffix_shift(p + strspn(p, " "));
	if (!digits || shift < 0 || (!shift && value % scale))
		return sluice_fail(-EINVAL, "'%s' is not a size; write 4096, 64M, 64MiB or 1.5g",
				   text);
	value = (value << shift) / scale;
	if (value > UINT64_MAX)
		return sluice_fail(-ERANGE, "size '%s' does not fit in 64 bits", text);
	*bytes = value;
	return 0;
}

struct sluice_text sluice_size_text(uint64_t bytes)
{
	int unit = (63 - __builtin_clzll(bytes | 1)) / 10;
	struct sluice_text text;
	uint64_t one;

	if (unit == 3 && bytes % GiB && !(bytes % MiB))
		unit = 2;
	one = 1ULL << (10 * unit);
	if (!unit)
		snprintf(text.s, sizeof(text.s), "%d B", (int)bytes);
	else
		snprintf(text.s, sizeof(text.s), "%.*f %ciB", bytes % one != 0,
			 (double)bytes / (double)one, units[unit - 1]);
	return text;
}
