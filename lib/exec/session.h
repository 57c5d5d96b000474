/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef EXEC_SESSION_H
#define EXEC_SESSION_H

#include <pthread.h>

#include "exec/transfer.h"
#include "exec/walk.h"

/* A weight on the device. */
struct resident {
	/* First, so that a recipe can stand for it in a search. */
	XXH128_hash_t recipe;
	void *address;
	/* Padded. */
	uint64_t bytes;
	/* The plans that use it. */
	uint32_t users;
};

struct variable {
	/* First, likewise. */
	const char *name;
	struct sluice_view view;
};

struct sluice_session {
	struct sluice_runtime *runtime;
	struct copier copier;

	/* Held by every run; for writing, by one that needs the memory to itself. Taken first. */
	pthread_rwlock_t turn_lock;

	/* Held by a run that uses variables; for writing, if it updates them. Taken before lock. */
	pthread_rwlock_t values_lock;

	/* Protects all below. Plans are made and loaded under it. */
	pthread_mutex_t lock;
	/* Trees of tsearch(). Variables stay until the session ends. */
	void *residents, *variables;
	/* Padded sizes of both; and the spans of variables. */
	uint64_t padded_bytes, variable_bytes;
	/* It holds a reference to each. */
	struct plan_cache plans;
	/* Since there were no weights, some have been freed and left gaps, or a variable has come. */
	bool is_stale;
};

/* Device memory beside a plan that is to be made. */
struct beside {
	uint64_t run, load;
	/* More will come, so the plan must leave all the room that it can. */
	bool is_growing;
};

/* A plan, with its weights loaded. Unless it fits the limit, this fails before allocating. */
int session_get_plan(struct sluice_session *session, const struct sluice_graph *graph,
		     uint32_t first, const struct sluice_view *frame, struct beside beside,
		     const struct sluice_run_options *options, struct plan **plan);
void session_put_plan(struct sluice_session *session, struct plan *plan);

/* Drops the plans that no run is using: all, or @graph's. False if there were none. */
bool session_drop_plans(struct sluice_session *session, const struct sluice_graph *graph);

/* Allocates device memory; if there is none, once more after dropping idle plans. Not under lock. */
int session_alloc(struct sluice_session *session, uint64_t bytes, void **address);

static inline void session_free(struct sluice_session *session, void *address)
{
	sluice_free(session->runtime->allocator, address, NULL);
}

/* Under lock: a plan_request's is_held, with the session as its user. */
bool session_holds(void *session, XXH128_hash_t recipe);

int compare_recipes(const void *a, const void *b);

/* What a schedule's bindings refer to. */
struct homes {
	void *arena;
	const struct sluice_view *frame;
	struct sluice_view *outputs;
	struct resident *const *residents;
};

int schedule_run(const struct schedule *schedule, struct sluice_session *session,
		 const struct homes *homes, const struct sluice_run_options *options);

/* Under lock: the variable @name, or NULL. */
struct variable *variable_find(struct sluice_session *session, const char *name);

/* Refuses a use of @variable as a tensor of another type or shape than it has. */
int variable_check(const struct variable *variable, const struct sluice_view *use);

/* The variable @name, of @type; a new one holds zeros. */
int variable_get(struct sluice_session *session, const char *name, const struct sluice_view *type,
		 struct sluice_view *view);

void variables_destroy(struct sluice_session *session);

/* Refuses inputs that are not as @graph declares them, and yields the spans that they take. */
int inputs_check(const struct sluice_graph *graph, const struct sluice_view *inputs,
		 const struct sluice_platform *platform, uint64_t *bytes);

#endif
