// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Choosing how to run within a limit. With every weight resident, slices shrink until the plan
 * fits. Failing that the weights are streamed, and what room is left keeps some of them resident.
 * Whether anything fits depends only on the first two families, which do not depend on the limit:
 * so their least peak is exactly the lowest limit that runs.
 */
#include "plan/plan.h"

/* By default, what is passed on stays in the last cache, and each core has a few slices of it. */
#define SLICE_BYTES_PER_CORE MiB
#define LEAST_SLICE_BYTES (128 * KiB)
#define LOAD_SLICE_BYTES (2 * MiB)

/* A smaller weight is always resident. */
#define LEAST_STREAMED_BYTES (16 * KiB)

/* Where reading a table's rows in each run costs next to nothing, and saves much. */
#define SPARSE_TABLE_BYTES (16 * MiB)
#define SPARSE_ROW_BYTES KiB
#define SPARSE_SHARE 16

#define ALL_RESIDENT UINT64_MAX

struct chooser {
	struct plan *plan;
	const struct plan_request *request;
	const struct sluice_platform *platform;
	/* The limit, in whole pages. */
	uint64_t budget;
};

static void choice_release(struct choice *choice)
{
	program_release(&choice->load);
	program_release(&choice->run);
	free(choice->is_resident);
	*choice = (struct choice){};
}

static int make_schedule(const struct chooser *c, const struct tasks *tasks, uint64_t slice_bytes,
			 struct schedule *schedule)
{
	int err = schedule_turns(schedule, tasks, slice_bytes);

	err = err ?: schedule_buffers(schedule, tasks, c->platform);
	return err || !getenv("SLUICE_CHECK_PLANS") ? err : schedule_verify(schedule);
}

static int plan_loading(const struct chooser *c, struct choice *choice)
{
	const struct weights *weights = &c->plan->weights;
	const struct ir *ir = &c->plan->segment.ir;
	struct tasks *tasks = &choice->load.tasks;
	struct target target = *c->request->target;
	int err = 0;

	for (uint32_t w = 0; w < weights->count && !err; w++) {
		const struct value *value = weights->at[w].value;

		if (!choice->is_resident[w] || c->request->is_held(c->request->user, value->recipe))
			continue;
		err = tasks->storage ? 0 : tasks_init(tasks, ir);
		if (tasks->storage)
			tasks->storage[value->id] = (struct storage){ HOME_WEIGHT, w, true };
	}
	if (err || !tasks->storage)
		return err;
	/* Loading has no other work to overlap, and reading a file costs less than pinning it. */
	target.is_host = true;
	target.slice_bytes = 0;
	err = tasks_create(tasks, ir, &target);
	return err ?: make_schedule(c, tasks, LOAD_SLICE_BYTES, &choice->load.schedule);
}

static int make_run_tasks(const struct chooser *c, struct choice *choice)
{
	const struct weights *weights = &c->plan->weights;
	const struct ir *ir = &c->plan->segment.ir;
	struct tasks *tasks = &choice->run.tasks;
	int err = tasks_init(tasks, ir);

	if (err)
		return err;
	for (uint32_t v = 0; v < ir->n_values; v++) {
		uint32_t w = weights->of_value[v];

		if (w && choice->is_resident[w - 1])
			tasks->storage[v] =
				(struct storage){ HOME_WEIGHT, w - 1, .is_given = true };
	}
	for (uint32_t i = 0; i < ir->outputs.count; i++)
		*storage_of(tasks, ir->outputs.at[i].value) =
			(struct storage){ HOME_OUTPUT, i, true };
	return tasks_create(tasks, ir, c->request->target) ?: tasks_order(tasks);
}

static bool is_sparse_table(const struct weight *weight)
{
	const struct value *table = weight->value;

	return weight->is_table && table->bytes >= SPARSE_TABLE_BYTES &&
	       table->bytes / table->view.shape.dim[0] >= SPARSE_ROW_BYTES &&
	       weight->read_bytes <= table->bytes / SPARSE_SHARE;
}

/* Keeps the weights resident that @spare bytes have room for. */
static int choose_residents(const struct chooser *c, uint64_t spare, struct choice *choice)
{
	const struct weights *weights = &c->plan->weights;

	choice->is_resident = calloc(weights->count + 1, sizeof(bool));
	if (!choice->is_resident)
		return fail_nomem();
	for (uint32_t w = 0; w < weights->count; w++) {
		uint64_t bytes = span_bytes(c->platform, weights->at[w].value->bytes);
		bool has_room = bytes <= spare && !is_sparse_table(&weights->at[w]);

		choice->is_resident[w] = bytes < LEAST_STREAMED_BYTES || has_room;
		if (choice->is_resident[w])
			choice->resident_bytes += bytes;
		else
			choice->streamed_bytes += bytes;
		if (bytes >= LEAST_STREAMED_BYTES && has_room)
			spare -= bytes;
	}
	return 0;
}

static uint64_t peak_with(const struct chooser *c, const struct choice *choice,
			  const struct schedule *run)
{
	uint64_t loading = c->request->beside_load + schedule_bytes(&choice->load.schedule);
	uint64_t running = c->request->beside_run + c->plan->output_bytes + schedule_bytes(run);

	return choice->resident_bytes + max(loading, running);
}

static uint64_t largest_in_arena(const struct tasks *tasks)
{
	uint64_t most = 0;

	for (uint32_t t = 0; t < tasks->count; t++) {
		for (int i = 0; i < tasks->at[t]->n_operands; i++) {
			if (in_arena(tasks, &tasks->at[t]->operand[i]))
				most = max(most, tasks->at[t]->operand[i].value->base->bytes);
		}
	}
	return most;
}

static bool fits(const struct chooser *c, const struct choice *choice)
{
	return choice->slice_bytes && choice->peak_bytes <= c->budget;
}

/* Keeps the schedule if the choice has none that fits, and it is smaller. */
static int try_slices(const struct chooser *c, struct choice *choice, uint64_t slice_bytes,
		      bool counts_for_minimum)
{
	struct schedule schedule = {};
	int err = make_schedule(c, &choice->run.tasks, slice_bytes, &schedule);
	uint64_t peak = peak_with(c, choice, &schedule);

	if (!err && counts_for_minimum && peak < c->plan->minimum_bytes) {
		c->plan->minimum_bytes = peak;
		c->plan->minimum_resident_bytes = choice->resident_bytes;
	}
	if (!err && !fits(c, choice) && (!choice->slice_bytes || peak < choice->peak_bytes)) {
		swap(choice->run.schedule, schedule);
		choice->slice_bytes = slice_bytes;
		choice->peak_bytes = peak;
	}
	schedule_release(&schedule);
	return err;
}

static int search_slices(const struct chooser *c, struct choice *choice)
{
	uint64_t usual = max(c->platform->cores, 2) * SLICE_BYTES_PER_CORE;
	uint64_t slice = c->request->target->slice_bytes ?: usual, largest;
	int err = plan_loading(c, choice) ?: make_run_tasks(c, choice);

	err = err ?: try_slices(c, choice, slice, true);
	if (err || slice == SLUICE_NO_SLICING)
		return err;
	largest = largest_in_arena(&choice->run.tasks);
	while (!err && (slice /= 2) >= LEAST_SLICE_BYTES &&
	       (c->request->wants_minimum || !fits(c, choice)))
		err = slice < largest ? try_slices(c, choice, slice, true) : 0;
	return err;
}

/* Replaces @streamed, which fits, by a choice that uses the room that it leaves. */
static int fill_spare_room(const struct chooser *c, struct choice *streamed)
{
	uint64_t spare = c->budget - streamed->peak_bytes;
	int err = 0;

	for (int tries = 0; tries < 4 && spare >= LEAST_STREAMED_BYTES && !err; tries++) {
		struct choice some = {};

		err = choose_residents(c, spare, &some) ?: plan_loading(c, &some);
		err = err ?: make_run_tasks(c, &some);
		err = err ?: try_slices(c, &some, streamed->slice_bytes, false);
		if (!err && fits(c, &some)) {
			swap(*streamed, some);
			spare = 0;
		} else if (!err) {
			spare -= min(spare, max(some.peak_bytes - c->budget, spare / 8));
		}
		choice_release(&some);
	}
	return err;
}

static int choose(const struct chooser *c, struct choice *all, struct choice *streamed)
{
	bool wants_minimum = c->request->wants_minimum, is_hopeless;
	int err = choose_residents(c, ALL_RESIDENT, all) ?: choose_residents(c, 0, streamed);

	is_hopeless = streamed->streamed_bytes && all->resident_bytes > c->budget;
	if (!err && !is_hopeless)
		err = search_slices(c, all);
	if (err || !streamed->streamed_bytes || (fits(c, all) && !wants_minimum))
		return err;
	err = search_slices(c, streamed);
	if (!err && is_hopeless && all->resident_bytes < c->plan->minimum_bytes)
		err = search_slices(c, all);
	if (err || fits(c, all))
		return err;
	if (fits(c, streamed))
		err = fill_spare_room(c, streamed);
	if (!all->slice_bytes || streamed->peak_bytes < all->peak_bytes)
		swap(*all, *streamed);
	return err;
}

int plan_choose(struct plan *plan, const struct plan_request *request)
{
	const struct target *target = request->target;
	uint64_t budget = rounddown(target->limit_bytes, target->page_bytes);
	struct chooser c = { plan, request, &target->platform, request->wants_least ? 0 : budget };
	struct choice other = {};
	int err;

	plan->minimum_bytes = UINT64_MAX;
	err = choose(&c, &plan->choice, &other);
	c.budget = budget;
	plan->fits = fits(&c, &plan->choice);
	choice_release(&other);
	return err;
}
