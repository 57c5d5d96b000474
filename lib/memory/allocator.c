// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Creating, trimming and destroying an allocator. allocator.h has the design. */
#include "memory/allocator.h"
#include "stream/stream.h"

#define FIRST_BUCKETS 64

#define free_list(head)                          \
	while (head) {                           \
		__auto_type next = (head)->next; \
		free(head);                      \
		(head) = next;                   \
	}

/* A process may be allowed few addresses; any range that holds the limit works. */
static int reserve_range(struct sluice_allocator *a)
{
	uint64_t least = roundup(a->config.limit_bytes, a->config.page_bytes);
	uint64_t *range = &a->config.range_bytes;
	void *base = NULL;
	int err;

	while ((err = a->backing.reserve(a->backing.user, *range, &base)) == -ENOMEM &&
	       *range > least)
		*range = max(rounddown(*range / 2, a->config.page_bytes), least);
	err = err ? backing_failed(a, err) : 0;
	if (err)
		return fail_context(err,
				    "cannot reserve %s of addresses (try a lower memory limit)",
				    sluice_size_text(*range).s);
	if (!base || (uintptr_t)base % SLUICE_SPAN_ALIGN) {
		a->backing.unreserve(a->backing.user, base, *range);
		return sluice_fail(-EINVAL, "the backing's address %p is NULL or not aligned to %d",
				   base, SLUICE_SPAN_ALIGN);
	}
	a->base = base;
	return 0;
}

static int create_records(struct sluice_allocator *a)
{
	struct block *all = calloc(1, sizeof(*all));

	if (!all)
		return fail_nomem();
	all->size = a->config.range_bytes;
	all->before = all->after = &a->edge;
	a->edge.before = a->edge.after = all;
	bins_insert(&a->free, all);

	a->committed = calloc((all->size >> a->page_shift) / 64 + 1, sizeof(uint64_t));
	return a->committed ? buckets_resize(a, FIRST_BUCKETS) : fail_nomem();
}

static void log_config(const struct sluice_memory_config *c)
{
	sluice_log(
		SLUICE_LOG_INFO,
		"memory: limit %s of %s (%s free), pages of %s, spans cached up to %s, %s of addresses%s",
		sluice_size_text(c->limit_bytes).s, sluice_size_text(c->total_bytes).s,
		sluice_size_text(c->free_bytes).s, sluice_size_text(c->page_bytes).s,
		sluice_size_text(c->threshold_bytes).s, sluice_size_text(c->range_bytes).s,
		c->debug ? ", debug mode" : "");
}

static void free_allocator(struct sluice_allocator *a)
{
	if (a->base) {
		pages_forget(a);
		a->backing.unreserve(a->backing.user, a->base, a->config.range_bytes);
	}
	for (struct block *b = a->edge.after, *after; b != &a->edge; b = after) {
		after = b->after;
		while (b->uses)
			use_drop(a, b->uses);
		free(b);
	}
	free_list(a->spare_blocks);
	free_list(a->spare_uses);
	free_list(a->lanes);
	free_list(a->spare_lanes);
	free(a->buckets);
	free(a->committed);
	free(a);
}

int allocator_create(const struct sluice_backing *backing, bool own_backing,
		     const struct sluice_memory_config *config,
		     const struct sluice_memory_options *options,
		     struct sluice_allocator **allocator)
{
	const struct sluice_event_ops *events = options ? options->events : NULL;
	struct sluice_allocator *a;
	int err;

	if (events && !(events->record && events->passed && events->wait))
		return sluice_fail(-EINVAL, "events need record, passed and wait functions");
	a = calloc(1, sizeof(*a));
	if (!a)
		return fail_nomem();
	a->config = *config;
	a->page_shift = ilog2(config->page_bytes);
	a->backing = *backing;
	a->own_backing = own_backing;
	a->own_streams = !events;
	a->events = events ? *events : stream_events;
	a->edge.before = a->edge.after = &a->edge;

	err = reserve_range(a) ?: create_records(a);
	if (err) {
		free_allocator(a);
		return err;
	}
	log_config(&a->config);
	*allocator = a;
	return 0;
}

int sluice_allocator_create_custom(const struct sluice_backing *backing,
				   const struct sluice_memory_options *options,
				   struct sluice_allocator **allocator)
{
	struct sluice_memory_config config = { .page_bytes = backing->page_bytes };
	int err;

	if (!backing->query || !backing->reserve || !backing->unreserve || !backing->commit ||
	    !backing->release)
		return sluice_fail(-EINVAL, "a backing needs every function but fill");
	err = backing->query(backing->user, &config.total_bytes, &config.free_bytes);
	if (err)
		return sluice_fail(err, "cannot query the backing's memory: %s", strerror(-err));
	err = config_resolve(&config, 1ULL << RANGE_SHIFT_MAX, options);
	return err ?: allocator_create(backing, false, &config, options, allocator);
}

const struct sluice_memory_config *sluice_allocator_config(struct sluice_allocator *a)
{
	return &a->config;
}

static void finish_pending(struct sluice_allocator *a)
{
	uint64_t serial = a->serial;

	pending_poll(a);
	while (pending_wait(a, serial))
		continue;
}

int sluice_allocator_trim(struct sluice_allocator *a, uint64_t keep_bytes)
{
	uint64_t cached;
	int err = 0;

	lock(&a->lock);
	finish_pending(a);
	cached = pages_cached(a);
	if (cached > keep_bytes)
		err = pages_release(a, cached - keep_bytes);
	unlock(&a->lock);
	return err ? fail_context(err, "cannot release cached pages") : 0;
}

/* A stream that has work and has used a live span, or NULL. */
static struct sluice_stream *busy_stream(struct sluice_allocator *a)
{
	for_each_block(b, a) {
		if (!b->requested)
			continue;
		if (b->stream && stream_backlog(b->stream))
			return b->stream;
		for (const struct use *use = b->uses; use; use = use->next)
			if (stream_backlog(use->stream))
				return use->stream;
	}
	return NULL;
}

uint64_t sluice_allocator_destroy(struct sluice_allocator *a)
{
	struct sluice_stream *stream;
	uint64_t leaks;
	void *owned;

	if (!a)
		return 0;
	lock(&a->lock);
	/* Their tasks may be about to free those spans. A runtime's streams may no longer exist. */
	while (a->own_streams && (stream = busy_stream(a)) && pending_drain(a, stream))
		continue;
	finish_pending(a);
	unlock(&a->lock);

	leaks = a->stats.live_spans;
	report_leaks(a);
	owned = a->own_backing ? a->backing.user : NULL;
	free_allocator(a);
	free(owned);
	return leaks;
}
