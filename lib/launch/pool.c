// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Each worker has a range of a job's items, so that consecutive operators find their data in the
 * same core's cache, and takes from the others' when its own is empty.
 *
 * There is no barrier: the caller waits only for threads that joined the job. That is why this is
 * not OpenMP or pthreadpool, where one descheduled thread stalls every operator of a model.
 */
#include <linux/futex.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/thread.h"
#include "launch/pool.h"

/* Polls before an idle thread sleeps: about 100 us, longer than most gaps between operators. */
#define SPINS 4096

/* In the gate, above the number of threads that are in the job. */
#define GATE_OPEN BIT(31)

struct pool_thread {
	_Alignas(64) atomic_int_fast64_t next;
	int64_t end;
	struct pool *pool;
	pthread_t id;
};

struct pool {
	/* Counts jobs; idle threads sleep on it. */
	atomic_uint generation;
	atomic_uint sleepers;
	atomic_uint gate;
	atomic_bool stopping;

	/* The job. Its caller holds busy, and writes these only while the gate is shut and empty. */
	pool_fn *fn;
	void *arg;
	unsigned int workers;
	atomic_int error;

	atomic_flag busy;
	unsigned int started;
	char message[SLUICE_ERROR_MAX];
	struct pool_thread threads[];
};

static inline void cpu_relax(void)
{
#ifdef __x86_64__
	__builtin_ia32_pause();
#else
	__asm__ volatile("isb");
#endif
}

bool pool_next_shared(struct pool_worker *worker, int64_t *item)
{
	struct pool *pool = worker->pool;

	for (; worker->emptied < pool->workers && !pool->error; worker->emptied++) {
		unsigned int i = worker->index + worker->emptied;
		struct pool_thread *owner =
			&pool->threads[i < pool->workers ? i : i - pool->workers];

		*item = atomic_fetch_add_explicit(&owner->next, 1, memory_order_relaxed);
		if (*item < owner->end)
			return true;
	}
	return false;
}

static void work(struct pool *pool, unsigned int index)
{
	struct pool_worker worker = { .index = index, .pool = pool };
	int none = 0, err = pool->fn(pool->arg, &worker);

	if (err && atomic_compare_exchange_strong(&pool->error, &none, err))
		memcpy(pool->message, sluice_error(), strlen(sluice_error()) + 1);
}

static unsigned int await_job(struct pool *pool, unsigned int seen)
{
	for (int spins = 0; pool->generation == seen; spins++) {
		/* A thread that wakes on the caller's core must not keep the caller waiting. */
		if (spins % 256 == 255)
			sched_yield();
		if (spins < SPINS) {
			cpu_relax();
			continue;
		}
		pool->sleepers++;
		syscall(SYS_futex, &pool->generation, FUTEX_WAIT_PRIVATE, seen, NULL);
		pool->sleepers--;
	}
	return pool->generation;
}

static void announce_job(struct pool *pool)
{
	pool->generation++;
	if (pool->sleepers)
		syscall(SYS_futex, &pool->generation, FUTEX_WAKE_PRIVATE, INT32_MAX);
}

static bool pass_gate(struct pool *pool)
{
	unsigned int gate = pool->gate;

	while (gate & GATE_OPEN) {
		if (atomic_compare_exchange_weak(&pool->gate, &gate, gate + 1))
			return true;
	}
	return false;
}

static void *thread_main(void *arg)
{
	struct pool_thread *thread = arg;
	struct pool *pool = thread->pool;
	unsigned int index = thread - pool->threads;

	for (unsigned int seen = 0; seen = await_job(pool, seen), !pool->stopping;) {
		if (!pass_gate(pool))
			continue;
		if (index < pool->workers)
			work(pool, index);
		pool->gate--;
	}
	return NULL;
}

int pool_run(struct pool *pool, unsigned int workers, int64_t count, pool_fn *fn, void *arg)
{
	int err;

	if (!pool || workers < 2 || atomic_flag_test_and_set(&pool->busy))
		return fn(arg, &(struct pool_worker){ .count = count });

	pool->fn = fn;
	pool->arg = arg;
	pool->workers = workers = min(workers, pool->started);
	atomic_store_explicit(&pool->error, 0, memory_order_relaxed);
	for (unsigned int i = 0; i < workers; i++) {
		atomic_store_explicit(&pool->threads[i].next, count * i / workers,
				      memory_order_relaxed);
		pool->threads[i].end = count * (i + 1) / workers;
	}
	atomic_store_explicit(&pool->gate, GATE_OPEN, memory_order_release);
	announce_job(pool);
	work(pool, 0);

	pool->gate &= ~GATE_OPEN;
	for (int spins = 0; pool->gate; spins += spins < SPINS) {
		if (spins < SPINS)
			cpu_relax();
		else
			sched_yield();
	}
	err = pool->error ? sluice_fail(pool->error, "%s", pool->message) : 0;
	atomic_flag_clear(&pool->busy);
	return err;
}

int pool_create(unsigned int threads, struct pool **result)
{
	size_t size = sizeof(struct pool) + threads * sizeof(struct pool_thread);
	struct pool *pool = aligned_alloc(_Alignof(struct pool), size);

	if (!pool)
		return fail_nomem();
	memset(pool, 0, size);
	for (pool->started = 1; pool->started < threads; pool->started++) {
		struct pool_thread *thread = &pool->threads[pool->started];
		int err;

		thread->pool = pool;
		err = thread_start(&thread->id, "sluice-compute", thread_main, thread);
		if (err) {
			pool_destroy(pool);
			return err;
		}
	}
	*result = pool;
	return 0;
}

void pool_destroy(struct pool *pool)
{
	if (!pool)
		return;
	pool->stopping = true;
	announce_job(pool);
	for (unsigned int i = 1; i < pool->started; i++)
		pthread_join(pool->threads[i].id, NULL);
	free(pool);
}
