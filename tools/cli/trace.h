/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Allocation traces: what a program allocated and freed, in order. */
#ifndef CLI_TRACE_H
#define CLI_TRACE_H

#include <sluice/base.h>

struct trace_step {
	uint64_t size;
	uint64_t line;
	size_t block; /* blocks are numbered in order of allocation */
	bool is_free;
};

struct trace {
	struct trace_step *steps;
	size_t count;
	size_t blocks;
	uint64_t peak_live_bytes;
};

/* Reads rows of op,id,size. The caller frees @trace->steps, whatever the result. */
int trace_read(const char *path, struct trace *trace);

#endif
