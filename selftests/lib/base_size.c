// SPDX-License-Identifier: GPL-2.0-only
/* Sizes to and from text. */
#include "base/base.h"
#include "check.h"

TEST(sizes_are_read)
{
	static const struct {
		const char *text;
		uint64_t bytes;
	} cases[] = {
		{ "4096", 4096 },	{ "64M", 64 * MiB },
		{ "64 mb", 64 * MiB },	{ "64MiB", 64 * MiB },
		{ "1.5g", 1536 * MiB }, { "18446744073709551615", UINT64_MAX },
	};
	uint64_t bytes;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		OK(sluice_parse_size(cases[i].text, &bytes));
		EXPECT_EQ(cases[i].bytes, bytes);
	}
	REFUSED(-EINVAL, "'1e9' is not a size", sluice_parse_size("1e9", &bytes));
	REFUSED(-EINVAL, "'1,5G' is not a size", sluice_parse_size("1,5G", &bytes));
	REFUSED(-EINVAL, "'1.5' is not a size", sluice_parse_size("1.5", &bytes));
	REFUSED(-ERANGE, "64 bits", sluice_parse_size("16E", &bytes));
}

/* "The lowest limit that runs" must run when it is typed in. */
TEST(whole_pages_read_back_exactly)
{
	uint64_t bytes;

	for (uint64_t size = 0; size < 1024 * GiB; size += (size / (64 * MiB) + 1) * 2 * MiB) {
		OK(sluice_parse_size(sluice_size_text(size).s, &bytes));
		ASSERT_EQ(size, bytes);
	}
	EXPECT_EQ(0, strcmp("1372 MiB", sluice_size_text(1372 * MiB).s));
	EXPECT_EQ(0, strcmp("3 GiB", sluice_size_text(3 * GiB).s));
	EXPECT_EQ(0, strcmp("1.3 GiB", sluice_size_text(1372 * MiB + 1).s));
}

TEST_HARNESS_MAIN
