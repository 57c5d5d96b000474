/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Rows for the table that "make bench" ends with; ratios.py describes them. */
#ifndef BENCH_RATIOS_H
#define BENCH_RATIOS_H

#include <err.h>
#include <stdio.h>
#include <stdlib.h>

static inline void record_ratio(const char *name, const char *peer, int threads, double ratio,
				double target)
{
	const char *path = getenv("SLUICE_BENCH_RATIOS");
	FILE *file;

	if (!path || !*path)
		return;
	file = fopen(path, "ae");
	if (!file)
		err(EXIT_FAILURE, "%s", path);
	fprintf(file, "libsluice-io\t%s\t%s\t%d\t%g\t%g\n", name, peer, threads, ratio, target);
	fclose(file);
}

#endif
