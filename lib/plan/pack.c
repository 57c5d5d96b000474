// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * sluice_pack(): greedy passes give a packing. While that misses the goal, each thread divides
 * its work between more greedy passes and attempts of the search, and they share the best packing.
 */
#include "base/clock.h"
#include "base/thread.h"
#include "plan/pack.h"

#define DEFAULT_EFFORT 200000
#define WORK_PER_CLOCK_READ 100000
/* One part in this many above the bound is not worth a pass beyond the effort. */
#define NEAR_ENOUGH 200
/* The search gets this much work for each step that greedy passes get. */
#define SEARCH_SHARE 7
/* The dead ends that the shortest attempt may meet. */
#define ATTEMPT_CONFLICTS 400

#define fail_overflow() sluice_fail(-EOVERFLOW, "the items need more bytes than 64 bits can count")

struct job {
	const struct pack_problem *problem;
	const struct sluice_pack_item *items;
	atomic_bool stop;

	pthread_mutex_t lock; /* for writing all below, and for reading @offsets */
	uint64_t *offsets;
	_Atomic uint64_t peak;
	_Atomic uint64_t floor; /* no lower peak is possible, or wanted */
	int err;
};

struct worker {
	struct job *job;
	pthread_t thread;
	struct pack_budget budget;
	struct pack_greedy *greedy;
	uint64_t *offsets;
	uint64_t nr_passes, greedy_work, nr_attempts;
	double stride; /* how far from the peak to the floor the next modest attempt aims */
};

static double now(void)
{
	return (double)monotonic_ns() / 1e9;
}

bool pack_spent(struct pack_budget *budget)
{
	if (budget->deadline && budget->work >= budget->next_clock) {
		budget->next_clock = budget->work + WORK_PER_CLOCK_READ;
		if (now() >= budget->deadline)
			*budget->stop = true;
	}
	return budget->work >= budget->effort || *budget->stop;
}

/* Shares what @w has learnt: a packing with @peak, a @floor, or an error. */
static void report(struct worker *w, uint64_t peak, uint64_t floor, int err)
{
	struct job *job = w->job;

	pthread_mutex_lock(&job->lock);
	if (peak < job->peak) {
		uint64_t *spare = job->offsets;

		job->offsets = w->offsets;
		w->offsets = spare;
		job->peak = peak;
	}
	job->floor = max(job->floor, floor);
	job->err = job->err ?: err;
	if (job->peak <= job->floor || err)
		job->stop = true;
	pthread_mutex_unlock(&job->lock);
}

static void make_pass(struct worker *w)
{
	const uint64_t before = w->budget.work;

	report(w, pack_greedy_run(w->greedy, w->nr_passes++, &w->budget, w->offsets), 0, 0);
	w->greedy_work += w->budget.work - before;
}

static uint64_t peak_of(const struct pack_problem *p, const uint64_t *offsets)
{
	uint64_t peak = 0;

	for (uint32_t i = 0; i < p->nr_blocks; i++)
		peak = max(peak, offsets[i] + p->blocks[i].size);
	return peak;
}

/*
 * No one kind of attempt suits all problems, and the time that one takes has a long tail, so they
 * are many, varied and mostly short. Most aim at the floor; the rest at a modest gain, in case
 * that is out of reach.
 */
static void make_attempt(struct worker *w)
{
	static const struct {
		unsigned int glue;
		float refusal;
		bool modest;
	} plans[] = {
		{ PACK_GLUE_STACKS | PACK_GLUE_CHAINS, 0, false },
		{ PACK_GLUE_STACKS | PACK_GLUE_CHAINS, 0, true },
		{ PACK_GLUE_STACKS | PACK_GLUE_CHAINS, 0.1F, false },
		{ 0, 0, false },
		{ PACK_GLUE_STACKS | PACK_GLUE_CHAINS, 0.03F, false },
		{ PACK_GLUE_STACKS, 0, false },
		{ PACK_GLUE_STACKS | PACK_GLUE_CHAINS, 0.25F, false },
		{ 0, 0, true },
	};
	const typeof(*plans) *plan = &plans[w->nr_attempts % ARRAY_SIZE(plans)];
	const uint64_t length = pack_luby(w->nr_attempts++ / ARRAY_SIZE(plans) + 1);
	struct job *job = w->job;
	const uint64_t floor = job->floor, peak = job->peak;
	uint64_t target = floor;
	int verdict;

	if (peak <= floor)
		return;
	if (plan->modest)
		target = peak - 1 - (uint64_t)((double)(peak - 1 - floor) * w->stride);
	verdict = pack_search_glued(job->problem, job->items, plan->glue, plan->refusal, target,
				    length * ATTEMPT_CONFLICTS, &w->budget, w->offsets);
	if (plan->modest)
		w->stride = verdict ? min(w->stride * 2, 0.5) : max(w->stride / 2, 0.02);
	report(w, verdict == PACK_FOUND ? peak_of(job->problem, w->offsets) : PACK_TOO_HIGH,
	       verdict == PACK_IMPOSSIBLE ? target + 1 : 0, min(verdict, 0));
}

/* Each step of the search looks at every unplaced block. */
static bool can_search(const struct worker *w)
{
	const uint64_t n = w->job->problem->nr_blocks;

	return n <= PACK_SEARCH_MAX_BLOCKS && n * n / 2 <= w->budget.effort &&
	       w->job->peak <= PACK_SEARCH_MAX_BYTES;
}

static void equip(struct worker *w)
{
	w->greedy = pack_greedy_create(w->job->problem);
	w->offsets = malloc(w->job->problem->nr_blocks * sizeof(*w->offsets));
	if (!w->greedy || !w->offsets)
		report(w, PACK_TOO_HIGH, 0, -ENOMEM);
}

static void improve(struct worker *w)
{
	while (!pack_spent(&w->budget)) {
		if (can_search(w) && w->budget.work <= w->greedy_work * (SEARCH_SHARE + 1))
			make_attempt(w);
		else
			make_pass(w);
	}
	pack_greedy_destroy(w->greedy);
	free(w->offsets);
}

static void *help(void *worker)
{
	equip(worker);
	improve(worker);
	return NULL;
}

/* One order alone can be far off, so the first few are tried even past the effort if it is. */
static bool owes_pass(struct worker *w, uint64_t capacity)
{
	const struct job *job = w->job;

	if (job->stop || w->nr_passes >= PACK_FIRST_PASSES)
		return false;
	if (!w->nr_passes || !pack_spent(&w->budget))
		return true;
	return !job->stop && (capacity || job->peak - job->floor > job->floor / NEAR_ENOUGH);
}

static void run_workers(struct job *job, struct worker *workers, int nr_workers,
			const struct sluice_pack_options *options)
{
	struct pack_budget budget = { .effort = options->effort, .stop = &job->stop };
	int started = 1;

	if (options->time_limit)
		budget.deadline = now() + options->time_limit;
	if (!budget.effort)
		budget.effort = options->time_limit ? UINT64_MAX : DEFAULT_EFFORT;
	for (int i = 0; i < nr_workers; i++) {
		budget.random = pack_hash(i);
		workers[i] = (struct worker){
			.job = job,
			.budget = budget,
			.nr_passes = i ? PACK_FIRST_PASSES : 0,
			.stride = 0.5,
		};
	}

	equip(workers);
	while (owes_pass(workers, options->capacity))
		make_pass(workers);

	/* Threads that cannot be had only make the search slower. */
	while (!job->stop && started < nr_workers &&
	       !thread_start(&workers[started].thread, "sluice-pack", help, &workers[started]))
		started++;
	improve(workers);
	while (--started)
		pthread_join(workers[started].thread, NULL);
}

/* Aims at a peak of @goal. Replaces *@offsets with the best packing found, and sets *@peak. */
static int solve(const struct pack_problem *p, const struct sluice_pack_item *items, uint64_t goal,
		 const struct sluice_pack_options *options, uint64_t **offsets, uint64_t *peak)
{
	const int nr_workers = max(options->threads, 1);
	autofree struct worker *workers = calloc(nr_workers, sizeof(*workers));
	struct job job = {
		.problem = p,
		.items = items,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.offsets = *offsets,
		.peak = PACK_TOO_HIGH,
		.floor = goal,
	};

	if (!workers)
		return fail_nomem();
	run_workers(&job, workers, nr_workers, options);
	*offsets = job.offsets;
	*peak = job.peak;
	if (job.err)
		return fail_nomem();
	if (job.peak == PACK_TOO_HIGH)
		return fail_overflow();
	return 0;
}

static int choose_offsets(const struct pack_problem *p, const struct sluice_pack_item *items,
			  struct sluice_pack_options options, uint64_t **offsets, uint64_t *peak)
{
	const uint64_t capacity = options.capacity;

	if (p->lower_bound == PACK_TOO_HIGH)
		return fail_overflow();
	*offsets = malloc(p->nr_blocks * sizeof(**offsets));
	if (!*offsets)
		return fail_nomem();
	if (capacity >= p->lower_bound && pack_align(capacity, p->granule) >= p->max_load) {
		int err = solve(p, items, capacity, &options, offsets, peak);

		if (err || *peak <= capacity || options.time_limit)
			return err;
		/* Aiming lower takes another path, and any peak that it reaches must also fit. */
	} else if (capacity) {
		/* The answer is already no: do not keep the caller waiting for it. */
		options = (struct sluice_pack_options){};
	}
	return solve(p, items, p->max_load, &options, offsets, peak);
}

static int check_options(const struct sluice_pack_options *options)
{
	if (options->threads < 0 || options->threads > SLUICE_PACK_MAX_THREADS)
		return sluice_fail(-EINVAL, "%d threads to pack on; give 0 to %d", options->threads,
				   SLUICE_PACK_MAX_THREADS);
	if (!(options->time_limit >= 0))
		return sluice_fail(-EINVAL, "a time limit of %g s; give 0 for none, or more",
				   options->time_limit);
	return 0;
}

int sluice_pack(struct sluice_pack_item *items, size_t count,
		const struct sluice_pack_options *options, struct sluice_pack_result *result)
{
	static const struct sluice_pack_options defaults;
	autofree uint64_t *offsets = NULL;
	struct pack_problem p = {};
	uint64_t peak = 0;
	int err;

	options = options ?: &defaults;
	err = check_options(options) ?: pack_problem_init(&p, items, count);
	if (!err && p.nr_blocks)
		err = choose_offsets(&p, items, *options, &offsets, &peak);
	if (err)
		goto destroy_problem;

	for (size_t i = 0; p.nr_blocks < count && i < count; i++)
		items[i].offset = items[i].fixed ? items[i].offset : 0;
	for (uint32_t i = 0; offsets && i < p.nr_free; i++)
		items[p.blocks[i].item].offset = offsets[i];
	*result = (struct sluice_pack_result){
		.peak_bytes = peak,
		.lower_bound_bytes = p.lower_bound,
		.fits = !options->capacity || peak <= options->capacity,
	};
destroy_problem:
	pack_problem_destroy(&p);
	return err;
}
