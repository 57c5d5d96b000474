/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * A plan for a segment: which weights stay on the device, how they are loaded, and how it runs.
 * Evaluation and execution both use it; nothing else estimates memory.
 */
#ifndef PLAN_PLAN_H
#define PLAN_PLAN_H

#include "passes/segment.h"
#include "plan/schedule.h"

struct weight {
	/* The first of the values that have its recipe. */
	const struct value *value;
	/* Its rows can be read from the file as they are needed. */
	bool is_table;
	/* For a table, the bytes that a run reads of it. */
	uint64_t read_bytes;
};

struct weights {
	struct weight *at;
	uint32_t count;
	/* For each value, its weight, from 1; or 0. */
	uint32_t *of_value;
};

/* The bases that are made from constants and read in each run, largest first, and tables last. */
int weights_find(struct weights *weights, struct ir *ir);

struct program {
	struct tasks tasks;
	struct schedule schedule;
};

/* One way to run a segment. Sizes are as the allocator counts them. */
struct choice {
	/* For each weight; the others are streamed. */
	bool *is_resident;
	uint64_t resident_bytes, streamed_bytes;
	/* Loading makes the resident weights that were not held already. */
	struct program load, run;
	uint64_t slice_bytes;
	/* The peak, with all that the request says is there too. */
	uint64_t peak_bytes;
};

struct plan {
	/* First, so that a segment can stand for it in a search. */
	struct segment segment;
	struct weights weights;
	struct choice choice;
	uint64_t output_bytes;
	/* Else the choice is the smallest. */
	bool fits;
	/* Known if it was asked for, or the plan does not fit: the least peak, and its weights. */
	uint64_t minimum_bytes, minimum_resident_bytes;

	/* The rest is its owner's. */
	struct plan *next;
	int references;
	struct resident **resident;
};

struct plan_request {
	const struct sluice_graph *graph;
	uint32_t first;
	const struct sluice_view *frame;
	const struct target *target;
	/* Device memory beside the plan's own, while it runs and while it loads. */
	uint64_t beside_run, beside_load;
	bool wants_minimum;
	/* Whether a weight is on the device already. */
	bool (*is_held)(void *user, XXH128_hash_t recipe);
	void *user;
	/* The smallest choice, even if a faster one fits. */
	bool wants_least;
};

/* Not fitting the target's limit is no failure. The plan keeps a reference to the graph. */
int plan_create(const struct plan_request *request, struct plan **plan);
void plan_destroy(struct plan *plan);

void program_release(struct program *program);

struct plan_cache {
	/* A tree of tsearch(), with the plan that each segment used last. */
	void *latest;
	/* The rest; the latest used comes first. */
	struct plan *older;
};

int plan_cache_add(struct plan_cache *cache, struct plan *plan);

/* A plan that holds for @frame, or NULL. */
struct plan *plan_cache_find(struct plan_cache *cache, const struct sluice_graph *graph,
			     uint32_t first, const struct sluice_view *frame);

/* Takes out, as a list, @root's plans; or if that is NULL, those with no further reference. */
struct plan *plan_cache_take(struct plan_cache *cache, const struct sluice_graph *root);

/* About what it takes of host memory. */
size_t plan_host_bytes(const struct plan *plan);

/* Sets @plan's choice, and what goes with it. */
int plan_choose(struct plan *plan, const struct plan_request *request);

#endif
