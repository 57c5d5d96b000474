// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* A session's plans, and the weights that they share. */
#include <search.h>

#include "exec/session.h"

/* Host memory for plans, beyond the latest for each segment. */
#define PLAN_CACHE_BYTES MiB

int sluice_session_create(struct sluice_runtime *runtime, struct sluice_session **result)
{
	struct sluice_session *session = calloc(1, sizeof(*session));
	int err;

	if (!session)
		return fail_nomem();
	err = copier_init(&session->copier, runtime);
	if (err) {
		copier_release(&session->copier);
		free(session);
		return err;
	}
	session->runtime = runtime;
	pthread_mutex_init(&session->lock, NULL);
	session->turn_lock = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
	pthread_rwlock_init(&session->values_lock, NULL);
	*result = session;
	return 0;
}

void sluice_session_destroy(struct sluice_session *session)
{
	if (!session)
		return;
	session_drop_plans(session, NULL);
	variables_destroy(session);
	copier_release(&session->copier);
	pthread_rwlock_destroy(&session->turn_lock);
	pthread_rwlock_destroy(&session->values_lock);
	pthread_mutex_destroy(&session->lock);
	free(session);
}

uint64_t sluice_session_unpinned_bytes(const struct sluice_session *session)
{
	return session->copier.unpinned_bytes;
}

int compare_recipes(const void *a, const void *b)
{
	return XXH128_cmp(a, b);
}

bool session_holds(void *session, XXH128_hash_t recipe)
{
	return tfind(&recipe, &((struct sluice_session *)session)->residents, compare_recipes);
}

static void put_resident(struct sluice_session *session, struct resident *resident)
{
	if (!resident || --resident->users)
		return;
	tdelete(resident, &session->residents, compare_recipes);
	session->padded_bytes -= resident->bytes;
	session->is_stale = session->residents;
	session_free(session, resident->address);
	free(resident);
}

static void put_plan(struct sluice_session *session, struct plan *plan)
{
	if (--plan->references)
		return;
	for (uint32_t w = 0; plan->resident && w < plan->weights.count; w++)
		put_resident(session, plan->resident[w]);
	free(plan->resident);
	plan_destroy(plan);
}

void session_put_plan(struct sluice_session *session, struct plan *plan)
{
	pthread_mutex_lock(&session->lock);
	put_plan(session, plan);
	pthread_mutex_unlock(&session->lock);
}

static bool put_plans(struct sluice_session *session, struct plan *list)
{
	bool any = list;

	for (struct plan *next; list; list = next) {
		next = list->next;
		put_plan(session, list);
	}
	return any;
}

static bool drop_plans(struct sluice_session *session, const struct sluice_graph *graph)
{
	return put_plans(session, plan_cache_take(&session->plans, graph));
}

bool session_drop_plans(struct sluice_session *session, const struct sluice_graph *graph)
{
	bool dropped;

	pthread_mutex_lock(&session->lock);
	dropped = drop_plans(session, graph);
	pthread_mutex_unlock(&session->lock);
	return dropped;
}

void sluice_session_forget(struct sluice_session *session, const struct sluice_graph *graph)
{
	session_drop_plans(session, graph);
}

/*
 * Each plan counts as at least its share of a few hundred, since finding one walks the list. The
 * first stays whatever its size, so that two shapes in turn keep their plans and weights.
 */
static void trim_plans(struct sluice_session *session)
{
	struct plan **link = &session->plans.older;

	for (size_t bytes = 0; *link; link = &(*link)->next) {
		bytes += max(plan_host_bytes(*link), PLAN_CACHE_BYTES / 256);
		if (bytes > PLAN_CACHE_BYTES && link != &session->plans.older)
			break;
	}
	put_plans(session, *link);
	*link = NULL;
}

static int try_alloc(struct sluice_session *session, uint64_t bytes, void **address)
{
	struct sluice_span span;
	int err = sluice_alloc(session->runtime->allocator, bytes, NULL, &span);

	*address = err ? NULL : span.address;
	if (*address && !session->copier.memory)
		session->copier.memory = span.buffer;
	return err;
}

int session_alloc(struct sluice_session *session, uint64_t bytes, void **address)
{
	int err = try_alloc(session, bytes, address);

	if (err == -ENOMEM && session_drop_plans(session, NULL))
		err = try_alloc(session, bytes, address);
	return err;
}

static int alloc_locked(struct sluice_session *session, uint64_t bytes, void **address)
{
	int err = try_alloc(session, bytes, address);

	return err == -ENOMEM && drop_plans(session, NULL) ? try_alloc(session, bytes, address) :
							     err;
}

static int add_resident(struct sluice_session *session, const struct value *value,
			struct resident **result)
{
	const struct sluice_platform *platform = &session->runtime->target.platform;
	struct resident *resident = malloc(sizeof(*resident));

	if (resident)
		*resident = (struct resident){ value->recipe, NULL,
					       padded_bytes(platform, value->bytes), 1 };
	if (!resident || !tsearch(resident, &session->residents, compare_recipes)) {
		free(resident);
		return fail_nomem();
	}
	session->padded_bytes += resident->bytes;
	*result = resident;
	return alloc_locked(session, resident->bytes, &resident->address);
}

/* After a failure, putting the plan frees the weights that it alone has, loaded or not. */
static int load(struct sluice_session *session, struct plan *plan,
		const struct sluice_run_options *options)
{
	const struct schedule *schedule = &plan->choice.load.schedule;
	const struct weights *weights = &plan->weights;
	struct sluice_run_options unobserved = options ? *options : (struct sluice_run_options){};
	struct homes homes = {};
	int err = 0;

	plan->resident = calloc(weights->count + 1, sizeof(struct resident *));
	if (!plan->resident)
		return fail_nomem();
	/* Those that are held come first, as making room for the others may drop their users. */
	for (uint32_t w = 0; w < weights->count; w++) {
		struct resident **held =
			tfind(&weights->at[w].value->recipe, &session->residents, compare_recipes);

		if (held && plan->choice.is_resident[w]) {
			plan->resident[w] = *held;
			(*held)->users++;
		}
	}
	for (uint32_t w = 0; w < weights->count && !err; w++) {
		if (plan->choice.is_resident[w] && !plan->resident[w])
			err = add_resident(session, weights->at[w].value, &plan->resident[w]);
	}
	err = err ?: alloc_locked(session, schedule_bytes(schedule), &homes.arena);
	homes.residents = plan->resident;
	unobserved.observe = NULL;
	err = err ?: schedule_run(schedule, session, &homes, &unobserved);
	session_free(session, homes.arena);
	program_release(&plan->choice.load);
	return err;
}

static int refuse(const struct target *target, const struct plan *plan)
{
	return sluice_fail(-ENOMEM,
			   "does not fit the limit of %s; the lowest limit that runs is %s",
			   sluice_size_text(target->limit_bytes).s,
			   sluice_size_text(roundup(plan->minimum_bytes, target->page_bytes)).s);
}

static int make_plan(struct sluice_session *session, struct plan_request *request,
		     const struct sluice_run_options *options, struct plan **result)
{
	uint64_t fixed = max(session->variable_bytes, request->target->variable_reserve);
	struct plan *plan;
	int err;

	request->beside_run += fixed;
	request->beside_load += fixed;
	err = plan_create(request, &plan);
	if (err)
		return err;
	plan->references = 1;
	err = plan->fits ? load(session, plan, options) : refuse(request->target, plan);
	err = err ?: plan_cache_add(&session->plans, plan);
	if (err) {
		put_plan(session, plan);
		return err;
	}
	plan->references++;
	*result = plan;
	trim_plans(session);
	return 0;
}

int session_get_plan(struct sluice_session *session, const struct sluice_graph *graph,
		     uint32_t first, const struct sluice_view *frame, struct beside beside,
		     const struct sluice_run_options *options, struct plan **plan)
{
	struct plan_request request = {
		.graph = graph,
		.first = first,
		.frame = frame,
		.target = &session->runtime->target,
		.beside_run = beside.run,
		.beside_load = beside.load,
		.is_held = session_holds,
		.user = session,
		.wants_least = beside.is_growing,
	};
	int err = 0;

	pthread_mutex_lock(&session->lock);
	*plan = plan_cache_find(&session->plans, graph, first, frame);
	if (*plan)
		(*plan)->references++;
	else
		err = make_plan(session, &request, options, plan);
	pthread_mutex_unlock(&session->lock);
	return err;
}
