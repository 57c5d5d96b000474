/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Medians, and rows for the table that "make bench" ends with; ratios.py describes those. */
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

static inline int compare_doubles(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

/* It sorts @values. */
static inline double median_of(double *values, size_t count)
{
	qsort(values, count, sizeof(*values), compare_doubles);
	return values[count / 2];
}

#endif
