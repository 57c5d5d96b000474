// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* A stream's life, its thread, and waiting for it. stream.h has the design. */
#include <stdio.h>

#include "base/thread.h"
#include "stream/stream.h"

struct task {
	struct task *next;
	uint64_t ticket;
	sluice_task_fn *fn;
	void *arg;
	max_align_t bytes[];
};

__thread struct sluice_stream *current_stream;

static pthread_mutex_t spares_lock = PTHREAD_MUTEX_INITIALIZER;
static struct sluice_stream *spares;

static void set_blocked(bool blocked)
{
	for (struct sluice_stream *s = current_stream; s; s = s->outer) {
		pthread_mutex_lock(&s->lock);
		s->blocked = blocked;
		pthread_cond_broadcast(&s->progress);
		pthread_mutex_unlock(&s->lock);
	}
}

static int wait_for(struct sluice_stream *s, uint64_t ticket, bool wary)
{
	if (stream_passed(s, ticket))
		return 0;
	if (stream_is_running_here(s))
		return sluice_fail(-EDEADLK, "a stream's work cannot wait for that stream");

	set_blocked(true);
	pthread_mutex_lock(&s->lock);
	/* Either end_work() sees this sleeper, or the test below sees its ticket. */
	s->sleepers++;
	while (s->completed < ticket && !(wary && s->blocked))
		pthread_cond_wait(&s->progress, &s->lock);
	s->sleepers--;
	pthread_mutex_unlock(&s->lock);
	set_blocked(false);

	if (!stream_passed(s, ticket))
		return sluice_fail(-EDEADLK, "two streams might be waiting for each other");
	return 0;
}

int stream_try_wait(struct sluice_stream *stream, uint64_t ticket)
{
	return wait_for(stream, ticket, current_stream);
}

static void begin_work(struct sluice_stream *s)
{
	s->outer = current_stream;
	current_stream = s;
}

static void end_work(struct sluice_stream *s)
{
	current_stream = s->outer;
	s->completed = atomic_load_explicit(&s->completed, memory_order_relaxed) + 1;
	if (likely(!s->sleepers))
		return;
	pthread_mutex_lock(&s->lock);
	pthread_cond_broadcast(&s->progress);
	pthread_mutex_unlock(&s->lock);
}

bool sluice_stream_enter(struct sluice_stream *stream)
{
	uint64_t idle = stream->completed;

	if (stream->error || !atomic_compare_exchange_strong(&stream->submitted, &idle, idle + 1))
		return false;
	begin_work(stream);
	return true;
}

void sluice_stream_leave(struct sluice_stream *stream)
{
	end_work(stream);
}

static void run_task(struct sluice_stream *s, const struct task *task)
{
	int status, err;

	/* Work in line may hold the ticket before this one. */
	wait_for(s, task->ticket - 1, false);
	begin_work(s);
	status = s->error;
	sluice_set_error("a stream's task failed and gave no reason");
	err = task->fn(task->arg, status);
	if (status || err) {
		pthread_mutex_lock(&s->lock);
		if (!status) {
			s->error = s->failure.error = err;
			s->failure.first = task->ticket;
			snprintf(s->failure.message, SLUICE_ERROR_MAX, "%s", sluice_error());
		}
		s->failure.last = task->ticket;
		pthread_mutex_unlock(&s->lock);
	}
	end_work(s);
}

/* Sleeps until there is a task; NULL once the stream is destroyed. */
static struct task *next_task(struct sluice_stream *s)
{
	struct task *task;

	pthread_mutex_lock(&s->lock);
	while (!s->head && !s->stopping)
		pthread_cond_wait(&s->queued, &s->lock);
	task = s->head;
	if (task)
		s->head = task->next;
	if (!s->head)
		s->tail = &s->head;
	pthread_mutex_unlock(&s->lock);
	return task;
}

static void *stream_thread(void *stream)
{
	struct task *task;

	while ((task = next_task(stream))) {
		run_task(stream, task);
		free(task);
	}
	return NULL;
}

static int queue(struct sluice_stream *s, struct task *task)
{
	int err = 0;

	pthread_mutex_lock(&s->lock);
	if (!s->started)
		err = thread_start(&s->thread, "sluice-stream", stream_thread, s);
	if (!err) {
		s->started = true;
		task->ticket = ++s->submitted;
		*s->tail = task;
		s->tail = &task->next;
	}
	pthread_mutex_unlock(&s->lock);
	if (err)
		free(task);
	else
		pthread_cond_signal(&s->queued);
	return err;
}

int sluice_stream_launch(struct sluice_stream *stream, sluice_task_fn *fn, void *arg)
{
	struct task *task = malloc(sizeof(*task));

	if (!task)
		return fail_nomem();
	*task = (struct task){ .fn = fn, .arg = arg };
	return queue(stream, task);
}

int stream_queue(struct sluice_stream *stream, sluice_task_fn *fn, const void *arg, size_t size)
{
	struct task *task = malloc(sizeof(*task) + size);

	if (!task)
		return fail_nomem();
	*task = (struct task){ .fn = fn, .arg = task->bytes };
	memcpy(task->bytes, arg, size);
	return queue(stream, task);
}

int sluice_stream_sync(struct sluice_stream *stream)
{
	int err = wait_for(stream, stream->submitted, false);

	if (err || likely(!stream->error))
		return err;
	pthread_mutex_lock(&stream->lock);
	err = atomic_exchange(&stream->error, 0);
	if (err)
		sluice_set_error("%s", stream->failure.message);
	pthread_mutex_unlock(&stream->lock);
	return err;
}

struct sluice_event sluice_stream_record(struct sluice_stream *stream)
{
	uint64_t ticket = stream->submitted;

	/* The last ticket may be that of a failure which has been reported and is over. */
	if (stream_passed(stream, ticket) && !stream->error)
		return (struct sluice_event){};
	return (struct sluice_event){ stream, ticket };
}

bool sluice_event_passed(struct sluice_event event)
{
	return !event.stream || stream_passed(event.stream, event.ticket);
}

int sluice_event_sync(struct sluice_event event)
{
	struct sluice_stream *s = event.stream;
	int err;

	if (!s)
		return 0;
	err = wait_for(s, event.ticket, false);
	if (err)
		return err;
	pthread_mutex_lock(&s->lock);
	if (event.ticket >= s->failure.first && event.ticket <= s->failure.last)
		err = sluice_fail(s->failure.error, "%s", s->failure.message);
	pthread_mutex_unlock(&s->lock);
	return err;
}

static int wait_task(void *event, int status)
{
	/* Even a failed stream waits: what follows may release memory that the other one uses. */
	return sluice_event_sync(*(struct sluice_event *)event);
}

int sluice_stream_wait(struct sluice_stream *stream, struct sluice_event event)
{
	if (event.stream == stream || (sluice_event_passed(event) && !sluice_event_sync(event)))
		return 0;
	return stream_queue(stream, wait_task, &event, sizeof(event));
}

int sluice_stream_create(struct sluice_device *device, struct sluice_stream **stream)
{
	struct sluice_stream *s;

	pthread_mutex_lock(&spares_lock);
	s = spares;
	if (s)
		spares = s->next_spare;
	pthread_mutex_unlock(&spares_lock);

	if (!s) {
		s = calloc(1, sizeof(*s));
		if (!s)
			return fail_nomem();
		pthread_mutex_init(&s->lock, NULL);
		pthread_cond_init(&s->queued, NULL);
		pthread_cond_init(&s->progress, NULL);
		s->tail = &s->head;
	}
	s->device = device;
	*stream = s;
	return 0;
}

static void stop_thread(struct sluice_stream *s)
{
	pthread_mutex_lock(&s->lock);
	s->stopping = true;
	pthread_cond_signal(&s->queued);
	pthread_mutex_unlock(&s->lock);
	pthread_join(s->thread, NULL);
	s->started = s->stopping = false;
}

int sluice_stream_destroy(struct sluice_stream *stream)
{
	int err;

	if (!stream)
		return 0;
	if (stream_is_running_here(stream))
		return sluice_fail(-EDEADLK, "a stream's work cannot destroy that stream");
	/* The thread ends when the queue is empty, so tasks that tasks queue are run too. */
	if (stream->started)
		stop_thread(stream);
	err = sluice_stream_sync(stream);
	sluice_queue_destroy(stream->queue);
	stream->queue = NULL;

	pthread_mutex_lock(&spares_lock);
	stream->next_spare = spares;
	spares = stream;
	pthread_mutex_unlock(&spares_lock);
	return err;
}
