// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * The cost of a warm allocation plus its free, beside mimalloc and glibc: alloc [TRACE.csv]...
 *
 * Seeded workloads come first, then the traces. No allocator's memory is touched, and Sluice
 * runs on the device that only counts pages. Instructions are callgrind's, the replay loop included.
 */
#include <dlfcn.h>
#include <err.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>
#include <valgrind/callgrind.h>

#include "../cli/counter.h"
#include "../cli/trace.h"
#include "base/base.h"
#include "base/clock.h"
#include "ratios.h"

#define ROUNDS 9
#define PASSES 3 /* in a round, of which the best is kept */
#define PASS_NS 5e6 /* at least; the trace is repeated */
#define REPLACEMENTS 20000
#define THREADS_MAX 2

enum contender {
	SLUICE,
	SLUICE_EACH,
	MIMALLOC,
	GLIBC,
	CONTENDERS
};

static const char *const names[] = { "sluice", "sluice/thread", "mimalloc", "glibc" };

static void *(*mallocs[CONTENDERS])(size_t) = { [GLIBC] = malloc };
static void (*frees[CONTENDERS])(void *) = { [GLIBC] = free };

struct pass {
	double start_ns, end_ns, pairs;
};

struct player {
	const struct trace *trace;
	void **addresses;
	struct sluice_allocator *own, *shared;
	struct page_counter pages;
	pthread_barrier_t *barrier;
	struct pass passes[ROUNDS][CONTENDERS][PASSES];
};

static void check(int err)
{
	if (err)
		errx(EXIT_FAILURE, "%s", sluice_error());
}

static void *need(void *pointer)
{
	if (!pointer)
		errx(EXIT_FAILURE, "out of memory");
	return pointer;
}

/* Each keeps @live blocks, from 512 B to that doubled @doublings times, and replaces any one. */
static const struct workload {
	const char *name;
	size_t live;
	int doublings;
} seeded[] = {
	{ "1,000 live, to 4 KiB", 1000, 3 },
	{ "10,000 live, to 4 KiB", 10000, 3 },
	{ "1,000 live, to 1 MiB", 1000, 11 },
	{ "10,000 live, to 1 MiB", 10000, 11 },
};

static void make_workload(size_t live, int doublings, struct trace *trace)
{
	autofree size_t *slots = need(calloc(live, sizeof(*slots)));
	unsigned short seed[3] = { 1, 2, 3 };

	trace->steps = need(calloc(live + 2 * (size_t)REPLACEMENTS, sizeof(*trace->steps)));
	while (trace->blocks < live + REPLACEMENTS) {
		size_t slot = trace->blocks < live ? trace->blocks : nrand48(seed) % live;
		uint64_t size = 512ULL << nrand48(seed) % doublings;

		if (trace->blocks >= live)
			trace->steps[trace->count++] =
				(struct trace_step){ .block = slots[slot], .is_free = true };
		slots[slot] = trace->blocks++;
		trace->steps[trace->count++] = (struct trace_step){
			.block = slots[slot],
			.size = size + nrand48(seed) % size,
		};
	}
}

/* Frees what is live at the end, so that the trace can be replayed again. */
static void close_trace(struct trace *trace)
{
	autofree bool *freed = need(calloc(trace->blocks, sizeof(*freed)));

	trace->steps = need(reallocarray(trace->steps, 2 * trace->blocks, sizeof(*trace->steps)));
	for (size_t i = 0; i < trace->count; i++)
		freed[trace->steps[i].block] = trace->steps[i].is_free;
	for (size_t i = 0; i < trace->blocks; i++)
		if (!freed[i])
			trace->steps[trace->count++] =
				(struct trace_step){ .block = i, .is_free = true };
}

static struct trace load(const char *name)
{
	struct trace trace = {};

	for (size_t i = 0; i < ARRAY_SIZE(seeded); i++)
		if (strcmp(name, seeded[i].name) == 0)
			make_workload(seeded[i].live, seeded[i].doublings, &trace);
	if (!trace.count)
		check(trace_read(name, &trace));
	if (!trace.blocks)
		errx(EXIT_FAILURE, "%s allocates nothing", name);
	close_trace(&trace);
	return trace;
}

static void replay_sluice(const struct trace *trace, void **addresses, struct sluice_allocator *a)
{
	const struct trace_step *step = trace->steps, *end = step + trace->count;
	struct sluice_span span;

	for (; step < end; step++) {
		if (step->is_free) {
			check(sluice_free(a, addresses[step->block], NULL));
		} else {
			check(sluice_alloc(a, step->size, NULL, &span));
			addresses[step->block] = span.address;
		}
	}
}

static void replay(struct player *p, enum contender who)
{
	const struct trace_step *step = p->trace->steps, *end = step + p->trace->count;

	if (!mallocs[who]) {
		replay_sluice(p->trace, p->addresses, who == SLUICE ? p->shared : p->own);
		return;
	}
	for (; step < end; step++) {
		if (step->is_free)
			frees[who](p->addresses[step->block]);
		else
			p->addresses[step->block] = need(mallocs[who](step->size ?: 1));
	}
}

static double now_ns(void)
{
	return (double)monotonic_ns();
}

static struct pass time_pass(struct player *p, enum contender who)
{
	struct pass pass = {};

	pthread_barrier_wait(p->barrier);
	pass.start_ns = now_ns();
	do {
		replay(p, who);
		pass.pairs += (double)p->trace->blocks;
		pass.end_ns = now_ns();
	} while (pass.end_ns - pass.start_ns < PASS_NS);
	return pass;
}

static void *play(void *player)
{
	struct player *p = player;

	for (int round = 0; round < ROUNDS; round++)
		for (enum contender who = 0; who < CONTENDERS; who++)
			for (int pass = 0; pass < PASSES; pass++)
				p->passes[round][who][pass] = time_pass(p, who);
	return NULL;
}

static void player_init(struct player *p, const struct trace *trace)
{
	*p = (struct player){ .trace = trace };
	p->addresses = need(calloc(trace->blocks, sizeof(void *)));
	check(counting_allocator_create(&p->pages, 0, &p->own));
	p->shared = p->own;
}

static void player_exit(struct player *p)
{
	sluice_allocator_destroy(p->own);
	free(p->addresses);
}

/* The time for each pair of all the threads together, in the round's best pass. */
static double best_ns(const struct player *players, int threads, int round, enum contender who)
{
	double best = INFINITY;

	for (int pass = 0; pass < PASSES; pass++) {
		struct pass all = { .start_ns = INFINITY };

		for (int i = 0; i < threads; i++) {
			const struct pass *one = &players[i].passes[round][who][pass];

			all.start_ns = min(all.start_ns, one->start_ns);
			all.end_ns = max(all.end_ns, one->end_ns);
			all.pairs += one->pairs;
		}
		best = min(best, (all.end_ns - all.start_ns) / all.pairs);
	}
	return best;
}

/* Over the rounds: @who's time, or its ratio to Sluice's in the same round. */
static double median(const struct player *players, int threads, enum contender who, bool ratio)
{
	double values[ROUNDS];

	for (int i = 0; i < ROUNDS; i++)
		values[i] = best_ns(players, threads, i, who) /
			    (ratio ? best_ns(players, threads, i, SLUICE) : 1);
	return median_of(values, ROUNDS);
}

static void print_times(const char *name, const struct trace *trace, int threads)
{
	struct player players[THREADS_MAX + 1], *idle = &players[threads];
	pthread_t ids[THREADS_MAX];
	pthread_barrier_t barrier;
	char label[64];

	pthread_barrier_init(&barrier, NULL, threads);
	player_init(idle, trace);
	for (int i = 0; i < threads; i++) {
		player_init(&players[i], trace);
		players[i].shared = idle->own;
		players[i].barrier = &barrier;
		if (pthread_create(&ids[i], NULL, play, &players[i]))
			errx(EXIT_FAILURE, "cannot start a thread");
	}
	for (int i = 0; i < threads; i++)
		pthread_join(ids[i], NULL);
	printf("%-22s %7d", basename(name), threads);
	for (enum contender who = 0; who < CONTENDERS; who++)
		printf(" %13.0f", median(players, threads, who, false));
	printf(" %9.2f %9.2f\n", median(players, threads, MIMALLOC, true),
	       median(players, threads, GLIBC, true));
	snprintf(label, sizeof(label), "allocating: %s", basename(name));
	for (enum contender who = MIMALLOC; who <= GLIBC; who++)
		record_ratio(label, names[who], threads, median(players, threads, who, true), 0);
	for (int i = 0; i <= threads; i++)
		player_exit(&players[i]);
}

/* What runs under callgrind: a cold pass, and a warm one that is counted. */
static void count(enum contender who, const struct trace *trace)
{
	struct player p;

	player_init(&p, trace);
	replay(&p, who);
	CALLGRIND_START_INSTRUMENTATION;
	replay(&p, who);
	CALLGRIND_STOP_INSTRUMENTATION;
	player_exit(&p);
}

/* Prints the instructions of a pair, or a dash if @who cannot run the trace under valgrind. */
static void print_instructions(const char *self, const char *name, const struct trace *trace,
			       enum contender who)
{
	char command[256], line[256];
	double total = 0;
	FILE *output;

	setenv("ALLOC_PROGRAM", self, 1);
	setenv("ALLOC_TRACE", name, 1);
	snprintf(command, sizeof(command),
		 "ALLOC_COUNT=%d valgrind --tool=callgrind --instr-atstart=no "
		 "--callgrind-out-file=/dev/null \"$ALLOC_PROGRAM\" \"$ALLOC_TRACE\" 2>&1",
		 who);
	output = need(popen(command, "r"));
	while (fgets(line, sizeof(line), output))
		if (strstr(line, "Collected :"))
			total = strtod(strchr(line, ':') + 1, NULL);
	if (pclose(output) == 0)
		printf(" %13.0f", total / (double)trace->blocks);
	else if (who == SLUICE)
		errx(EXIT_FAILURE, "callgrind failed; is valgrind installed?");
	else
		printf(" %13s", "-");
}

static uint64_t device_calls(struct sluice_allocator *a)
{
	struct sluice_memory_stats stats;

	sluice_allocator_stats(a, &stats);
	return stats.commits + stats.releases;
}

static void print_counts(const char *self, const char *name, const struct trace *trace)
{
	struct player p;
	uint64_t cold;

	printf("%-22s", basename(name));
	for (enum contender who = 0; who < CONTENDERS; who++)
		if (who != SLUICE_EACH)
			print_instructions(self, name, trace, who);
	player_init(&p, trace);
	replay(&p, SLUICE);
	cold = device_calls(p.own);
	replay(&p, SLUICE);
	printf(" %20" PRIu64 "\n", device_calls(p.own) - cold);
	player_exit(&p);
}

int main(int argc, char **argv)
{
	/* Linked in, it would replace malloc() too. */
	void *mimalloc = dlopen("libmimalloc.so", RTLD_NOW | RTLD_LOCAL);
	autofree const char **workloads = need(calloc(argc + ARRAY_SIZE(seeded), sizeof(char *)));
	const char *counted = getenv("ALLOC_COUNT");
	struct trace trace;

	if (!mimalloc)
		errx(EXIT_FAILURE, "%s", dlerror());
	mallocs[MIMALLOC] = need(dlsym(mimalloc, "mi_malloc"));
	frees[MIMALLOC] = need(dlsym(mimalloc, "mi_free"));
	if (counted && argc == 2) {
		trace = load(argv[1]);
		count(strtoul(counted, NULL, 10) % CONTENDERS, &trace);
		free(trace.steps);
		return EXIT_SUCCESS;
	}
	for (size_t i = 0; i < ARRAY_SIZE(seeded); i++)
		workloads[i] = seeded[i].name;
	memcpy(workloads + ARRAY_SIZE(seeded), argv + 1, (argc - 1) * sizeof(char *));
	setlinebuf(stdout);

	printf("%-22s %13s %13s %13s %20s\n", "instructions a pair", names[SLUICE], names[MIMALLOC],
	       names[GLIBC], "warm device calls");
	for (const char **name = workloads; *name; name++) {
		trace = load(*name);
		print_counts(argv[0], *name, &trace);
		free(trace.steps);
	}
	printf("\n%-22s %7s %13s %13s %13s %13s %9s %9s\n", "wall ns a pair", "threads", names[0],
	       names[1], names[2], names[3], "mi/sluice", "gl/sluice");
	for (const char **name = workloads; *name; name++) {
		trace = load(*name);
		for (int threads = 1; threads <= THREADS_MAX; threads++)
			print_times(*name, &trace, threads);
		free(trace.steps);
	}
	return EXIT_SUCCESS;
}
