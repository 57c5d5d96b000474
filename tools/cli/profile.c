// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Where a run's time went: by kind of operator, and by node. */
#include "timeline.h"

#define SLOWEST 15

/* Steps of one kind, or the turns of one node. */
struct total {
	const char *ops, *name;
	uint64_t steps, ns, flops, bytes;
};

static int by_identity(const void *a, const void *b)
{
	const struct total *x = a, *y = b;

	return strcmp(x->ops, y->ops) ?: strcmp(x->name, y->name);
}

static int by_time(const void *a, const void *b)
{
	const struct total *x = a, *y = b;

	return (x->ns < y->ns) - (x->ns > y->ns) ?: by_identity(a, b);
}

/* Fills @totals, slowest first, and returns their number. */
static size_t add_up(const struct timeline *t, bool by_node, struct total *totals)
{
	size_t count = 0;

	for (size_t i = 0; i < t->count; i++) {
		const struct sluice_step_time *s = &t->steps[i];

		totals[i] = (struct total){
			.ops = s->ops,
			.name = by_node ? s->name : "",
			.steps = 1,
			.ns = s->end_ns - s->begin_ns,
			.flops = s->flops,
			.bytes = s->bytes,
		};
	}
	qsort(totals, t->count, sizeof(*totals), by_identity);
	for (size_t i = 0; i < t->count; i++) {
		struct total *last = totals + count - !!count;

		if (!count || by_identity(last, &totals[i])) {
			totals[count++] = totals[i];
			continue;
		}
		last->steps++;
		last->ns += totals[i].ns;
		last->flops += totals[i].flops;
		last->bytes += totals[i].bytes;
	}
	qsort(totals, count, sizeof(*totals), by_time);
	return count;
}

static double per_ns(uint64_t amount, uint64_t ns)
{
	return (double)amount / (double)(ns ?: 1);
}

static json_t *totals_json(const struct total *totals, size_t count)
{
	json_t *list = json_array();

	for (const struct total *t = totals; t < totals + count; t++)
		json_array_append_new(
			list,
			json_pack("{so so* sI sf sf sf}", "ops", json_text(t->ops), "node",
				  *t->name ? json_text(t->name) : NULL, "steps",
				  (json_int_t)t->steps, "ms", (double)t->ns / 1e6, "gflop_per_s",
				  per_ns(t->flops, t->ns), "gb_per_s", per_ns(t->bytes, t->ns)));
	return list;
}

static void print_totals(const char *title, const struct total *totals, size_t count,
			 uint64_t all_ns, const struct roofline *roofline)
{
	printf("\n%9s %6s %6s %8s %5s %7s %5s  %s\n", "ms", "time", "steps", "GFLOP/s", "", "GB/s",
	       "", title);
	for (const struct total *t = totals; t < totals + count; t++) {
		double gflops = per_ns(t->flops, t->ns), gbytes = per_ns(t->bytes, t->ns);

		printf("%9.3f %5.1f%% %6" PRIu64 " %8.1f %4.0f%% %7.1f %4.0f%%  %s",
		       (double)t->ns / 1e6, 100 * per_ns(t->ns, all_ns), t->steps, gflops,
		       100 * gflops / roofline->gflops, gbytes, 100 * gbytes / roofline->gbytes,
		       cli_printable(t->ops));
		printf("%s%s\n", *t->name ? "  " : "", cli_printable(t->name));
	}
}

int profile_show(const struct timeline *t, const struct roofline *roofline, json_t *json)
{
	autofree struct total *kinds = calloc(2 * t->count + 1, sizeof(*kinds));
	size_t n_kinds, n_nodes;
	struct total *nodes;
	uint64_t all_ns = 0;

	if (!kinds)
		return fail_nomem();
	nodes = kinds + t->count;
	n_kinds = add_up(t, false, kinds);
	n_nodes = add_up(t, true, nodes);
	if (json) {
		json_object_set_new(json, "profile",
				    json_pack("{sf sf so so}", "limit_gflop_per_s",
					      roofline->gflops, "limit_gb_per_s", roofline->gbytes,
					      "operators", totals_json(kinds, n_kinds), "nodes",
					      totals_json(nodes, n_nodes)));
		return 0;
	}
	for (size_t i = 0; i < n_kinds; i++)
		all_ns += kinds[i].ns;
	print_totals("operators", kinds, n_kinds, all_ns, roofline);
	print_totals("slowest nodes", nodes, min(n_nodes, SLOWEST), all_ns, roofline);
	printf("\nRates are followed by their share of this machine's limits, as just measured:\n"
	       "%.0f GFLOP/s in f32, and %.1f GB/s from main memory, which data in cache exceeds.\n",
	       roofline->gflops, roofline->gbytes);
	return 0;
}
