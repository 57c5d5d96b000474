/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Starting the library's own threads. */
#ifndef BASE_THREAD_H
#define BASE_THREAD_H

#include <pthread.h>
#include <signal.h>

#include "base/base.h"

/*
 * The program's signals go to its own threads; faults in this one still reach its handlers.
 * @name has at most 15 characters.
 */
static inline int thread_start(pthread_t *thread, const char *name, void *(*fn)(void *), void *arg)
{
	static const int faults[] = { SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP };
	sigset_t blocked, old;
	int err;

	sigfillset(&blocked);
	for (size_t i = 0; i < ARRAY_SIZE(faults); i++)
		sigdelset(&blocked, faults[i]);
	pthread_sigmask(SIG_BLOCK, &blocked, &old);
	err = pthread_create(thread, NULL, fn, arg);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	if (err)
		return sluice_fail(-err, "cannot start a %s thread: %s", name, strerror(err));
	pthread_setname_np(*thread, name);
	return 0;
}

#endif
